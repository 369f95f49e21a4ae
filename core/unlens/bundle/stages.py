"""Running each kind of stage."""

from collections.abc import Callable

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


def build_stage(spec: StageSpec, bundle: Bundle, psf: Image | None) -> Stage:
    """`psf` is at the working size."""
    match spec:
        case NetworkSpec():
            return Network(spec, bundle.file(spec.file))
        case FilterSpec():
            return Filter(spec, bundle.array(spec.file))
        case WienerSpec():
            if psf is None:
                raise InputError("The bundle is incomplete: it has no PSF.")
            wiener = Wiener(psf)
            return lambda values: {spec.output: as_batch(wiener(as_image(values[spec.input])))}
        case AdmmSpec():
            return _admm(spec, bundle)
        case FistaSpec():
            return _fista(spec, bundle)


def _admm(spec: AdmmSpec, bundle: Bundle) -> Stage:
    kernel = solvers.kernel_of(bundle.array(spec.file), spec.origin)
    denoise = _denoiser(spec.denoiser, bundle) if spec.denoiser else None
    return lambda values: {
        spec.output: _single(solvers.admm(np, kernel, values[spec.input], spec.penalties, denoise))
    }


def _denoiser(file: str, bundle: Bundle) -> Callable[[Floats], Floats]:
    spec = NetworkSpec(inputs=("noisy",), outputs=("clean",), file=file)
    network = Network(spec, bundle.file(file))
    return lambda scene: network({"noisy": _single(scene)})["clean"]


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
    return np.array([cv2.split(image)])


def as_image(batch: Floats) -> Image:
    image: Image = cv2.merge(list(batch[0]))
    return image


class Network:
    """Uses as many threads as OpenCV does, so `cv2.setNumThreads` governs the whole model."""

    def __init__(self, spec: NetworkSpec, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(max(cv2.getNumThreads(), 1), _MAX_THREADS)
        options.log_severity_level = 4  # failures arrive as exceptions
        # Idle threads would spin through the FFTs and the JPEG encoding between two runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = list(zip(self._session.get_inputs(), spec.inputs, strict=True))
        self._outputs = spec.outputs

    def __call__(self, values: Values) -> Values:
        results = self._session.run(None, {node.name: values[name] for node, name in self._inputs})
        return dict(zip(self._outputs, results, strict=True))


class Filter:
    def __init__(self, spec: FilterSpec, kernels: Floats) -> None:
        self._spec, self._grid = spec, shape_of(kernels[0])
        self._responses = [fourier.spectrum(k * (spec.gain / k.size)) for k in kernels]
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
