"""Running each kind of stage."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, reduce
from operator import iadd

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Shape, shape_of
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
from unlens.imaging.resize import shrink_kernel
from unlens.recon.extension import Extension
from unlens.recon.wiener import Wiener

Values = dict[str, Floats]
Stage = Callable[[Values], Values]
"""From the arrays so far to the ones that it adds."""

_MAX_THREADS = 4


def build_stages(bundle: Bundle, psf: Image | None, working_shape: Shape) -> list[Stage]:
    """Stages that name one file share what is loaded from it."""
    graph = cache(lambda file: Graph(bundle.file(file)))
    responses = cache(lambda file, gain: _responses(bundle.array(file), gain))

    def build(spec: StageSpec) -> Stage:
        match spec:
            case NetworkSpec():
                return _network(spec, graph(spec.file))
            case FilterSpec():
                return Filter(spec, responses(spec.file, spec.gain))
            case WienerSpec():
                return _wiener(spec, psf, working_shape)
            case AdmmSpec():
                return _admm(spec, bundle, graph(spec.denoiser) if spec.denoiser else None)
            case FistaSpec():
                return _fista(spec, bundle)

    return [build(spec) for spec in bundle.manifest.stages]


def _network(spec: NetworkSpec, graph: "Graph") -> Stage:
    return lambda values: dict(
        zip(spec.outputs, graph(*(values[name] for name in spec.inputs)), strict=True)
    )


def _wiener(spec: WienerSpec, psf: Image | None, shape: Shape) -> Stage:
    if psf is None:
        raise InputError("The bundle is incomplete: it has no PSF.")
    wiener = Wiener(shrink_kernel(psf, shape))
    return lambda values: {spec.output: wiener.on_planes(values[spec.input][0])[None]}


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
    """One plane at a time, from start to finish, so that it stays in the processor's cache."""

    def __init__(self, spec: FilterSpec, responses: list[Floats]) -> None:
        self._spec, self._grid = spec, shape_of(responses[0])
        self._taps_into: defaultdict[int, list[tuple[int, Floats]]] = defaultdict(list)
        for (source, target), response in zip(spec.taps, responses, strict=True):
            self._taps_into[target].append((source, response))
        self._extension: Extension | None = None

    def __call__(self, values: Values) -> Values:
        planes, (height, width) = values[self._spec.input][0], self._spec.output_shape
        result = np.empty((1, len(self._taps_into), height, width), np.float32)
        for target, taps in self._taps_into.items():
            total = reduce(iadd, (self._product(planes[source], by) for source, by in taps))
            plane = fourier.plane_from(total, height, out=total, divided=True)
            result[0, target] = plane[:height, :width]
        return {self._spec.output: result}

    def _product(self, plane: Floats, response: Floats) -> Floats:
        if self._spec.extend:
            self._extension = self._extension or Extension(shape_of(plane), self._grid)
            placed, rows = self._extension(plane), 0
        else:
            placed, rows = fourier.on_grid(plane, self._grid), len(plane)
        return fourier.multiply(fourier.spectrum(placed, rows, out=placed), response, out=placed)
