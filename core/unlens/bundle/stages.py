"""Running each kind of stage."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.bundle import solvers
from unlens.bundle.archive import Bundle
from unlens.bundle.manifest import (
    AdmmSpec,
    FilterSpec,
    FistaSpec,
    NetworkSpec,
    StageSpec,
    WienerSpec,
)
from unlens.errors import InputError
from unlens.imaging import fourier
from unlens.recon.extension import Extension
from unlens.recon.wiener import Wiener

Values = dict[str, Floats]
Stage = Callable[[Values], Values]
"""From the arrays so far to the ones that it adds."""

_MAX_THREADS = 4


def build_stages(bundle: Bundle, psf: Image | None) -> list[Stage]:
    """`psf` is at the working size. Stages that name one file share what is loaded from it."""
    graph = cache(lambda file: Graph(bundle.file(file)))
    responses = cache(lambda file, gain: _responses(bundle.array(file), gain))

    def build(spec: StageSpec) -> Stage:
        match spec:
            case NetworkSpec():
                return _network(spec, graph(spec.file))
            case FilterSpec():
                return Filter(spec, responses(spec.file, spec.gain))
            case WienerSpec():
                return _wiener(spec, psf)
            case AdmmSpec():
                return _admm(spec, bundle, graph(spec.denoiser) if spec.denoiser else None)
            case FistaSpec():
                return _fista(spec, bundle)

    return [build(spec) for spec in bundle.manifest.stages]


def _network(spec: NetworkSpec, graph: "Graph") -> Stage:
    return lambda values: dict(
        zip(spec.outputs, graph(*(values[name] for name in spec.inputs)), strict=True)
    )


def _wiener(spec: WienerSpec, psf: Image | None) -> Stage:
    if psf is None:
        raise InputError("The bundle is incomplete: it has no PSF.")
    wiener = Wiener(psf)
    return lambda values: {spec.output: as_batch(wiener(as_image(values[spec.input])))}


def _admm(spec: AdmmSpec, bundle: Bundle, denoiser: "Graph | None") -> Stage:
    kernel = solvers.kernel_of(bundle.array(spec.file), spec.origin)
    denoise = (lambda scene: denoiser(_single(scene))[0]) if denoiser else None
    return lambda values: {
        spec.output: _single(solvers.admm(np, kernel, values[spec.input], spec.penalties, denoise))
    }


def _fista(spec: FistaSpec, bundle: Bundle) -> Stage:
    kernel = solvers.kernel_of(bundle.array(spec.file), spec.origin)
    sizes = np.array(spec.step_sizes, np.float32)
    return lambda values: {
        spec.output: _single(solvers.fista(np, kernel, values[spec.input], sizes, spec.paces))
    }


def _single(array: Floats) -> Floats:
    """Before version 2, NumPy's FFT answers in double precision."""
    return np.asarray(array, np.float32)


def as_batch(image: Image) -> Floats:
    batch = np.empty((1, image.shape[2], *shape_of(image)), np.float32)
    cv2.split(image, list(batch[0]))
    return batch


def as_image(batch: Floats) -> Image:
    image: Image = cv2.merge(list(batch[0]))
    return image


class Graph:
    """An ONNX graph on as many threads as OpenCV has, so `cv2.setNumThreads` governs a model."""

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(max(cv2.getNumThreads(), 1), _MAX_THREADS)
        options.log_severity_level = 4  # failures arrive as exceptions
        # Idle threads would spin through the FFTs and the JPEG encoding between two runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, *inputs: Floats) -> list[Floats]:
        outputs: list[Floats] = self._session.run(
            None, dict(zip(self._inputs, inputs, strict=True))
        )
        return outputs


def _responses(kernels: Floats, gain: float) -> list[Floats]:
    return [fourier.spectrum(kernel * (gain / kernel.size)) for kernel in kernels]


class Filter:
    def __init__(self, spec: FilterSpec, responses: list[Floats]) -> None:
        self._spec, self._responses, self._grid = spec, responses, shape_of(responses[0])
        self._last_taps = {source: tap for tap, (source, _) in enumerate(spec.taps)}
        self._extension: Extension | None = None

    def __call__(self, values: Values) -> Values:
        spectra = [self._spectrum(plane) for plane in values[self._spec.input][0]]
        sums: dict[int, Floats] = {}
        for tap, (source, target) in enumerate(self._spec.taps):
            spare = spectra[source] if tap == self._last_taps[source] else None
            product = fourier.multiply(spectra[source], self._responses[tap], out=spare)
            if sums.setdefault(target, product) is not product:
                sums[target] += product
        height, width = self._spec.output_shape
        result = np.empty((1, len(sums), height, width), np.float32)
        for target, total in sums.items():
            plane = fourier.plane_from(total, height, out=total, divided=True)
            result[0, target] = plane[:height, :width]
        return {self._spec.output: result}

    def _spectrum(self, plane: Floats) -> Floats:
        if not self._spec.extend:
            return fourier.spectrum(fourier.on_grid(plane, self._grid), len(plane))
        self._extension = self._extension or Extension(shape_of(plane), self._grid)
        extended = self._extension(plane)
        return fourier.spectrum(extended, out=extended)
