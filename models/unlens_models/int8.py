"""Eight-bit convolutions, kept only where this machine shows that they pay."""

import logging
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization

from unlens.arrays import Floats
from unlens.bundle import Bundle, Model
from unlens.bundle.manifest import NetworkSpec
from unlens.bundle.stages import Values
from unlens.datasets import Pair, Pairs
from unlens.datasets.geometry import rescaled_view
from unlens.errors import InputError
from unlens.imaging.metrics import psnr
from unlens.imaging.view import cropped
from unlens.progress import Progress
from unlens.protocols import PROTOCOLS
from unlens_models.data import split_for_validation

MAX_COST_DB, MIN_SPEEDUP = 0.1, 1.05
_CALIBRATION_PAIRS, _SCORED_PAIRS = 16, 32


class Verdict(NamedTuple):
    speedup: float
    cost_db: float
    pairs: int

    @property
    def pays(self) -> bool:
        return self.speedup >= MIN_SPEEDUP and self.cost_db <= MAX_COST_DB


def quantize(model: Model, pairs: Pairs, progress: Progress) -> tuple[Bundle, Verdict]:
    """Ranges come from the training pairs, and the verdict from the held-out ones."""
    training, held_out = split_for_validation(len(pairs))
    traces = [model.trace(pairs[index].measurement) for index in training[:_CALIBRATION_PAIRS]]
    stages = [spec for spec in model.manifest.stages if isinstance(spec, NetworkSpec)]
    files = dict(model.bundle.files)
    for name in {spec.file for spec in stages}:
        uses = [[t[n] for n in spec.inputs] for spec in stages if spec.file == name for t in traces]
        files[name] = _quantized(files[name], uses)
    if files == model.bundle.files:
        raise InputError("The model has no convolutions to quantize.")
    small = Model(Bundle.pack(model.manifest, files), model.psf)
    scored, trials = held_out[:_SCORED_PAIRS], []
    for done, index in enumerate(scored):
        progress(done, len(scored))
        pair = pairs[index]
        trials.append([_trial(each, pair) for each in (model, small)])
    seconds, scores = np.array(trials).T
    speedup = float(np.median(seconds[0] / seconds[1]))
    verdict = Verdict(speedup, fmean(scores[0] - scores[1]), len(scored))
    sampled = small if model.manifest.shape else Model(small.bundle)
    return Bundle.pack(model.manifest, files | sampled.sample_files()), verdict


def _trial(model: Model, pair: Pair) -> tuple[float, float]:
    """Processor time, so that other programs do not count."""
    started = time.process_time()
    picture = model(pair.measurement)
    seconds = time.process_time() - started
    crop = rescaled_view(model.view, model.shape, (picture.shape[0], picture.shape[1])).crop
    protocol = PROTOCOLS["gain-fit" if model.view.auto_brightness else "plain"]
    return seconds, psnr(*protocol.prepare(cropped(picture, crop), cropped(pair.target, crop)))


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: list[Values]) -> None:
        self._examples = iter(examples)

    def get_next(self) -> Values | None:
        return next(self._examples, None)


def _quantized(data: bytes, examples: Sequence[Sequence[Floats]]) -> bytes:
    """The first and last convolutions stay as they are: they carry the picture itself."""
    model = onnx.load_from_string(data)
    _widen_weights(model.graph)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    wide = {
        each.name
        for each in model.graph.initializer
        if len(each.dims) == 4 and min(each.dims[:2]) >= 16
    }
    inner = [node for node in convolutions[1:-1] if node.input[1] in wide]
    if not inner:
        return data
    results = {node.output[0] for node in inner}
    chosen = [node.name for node in inner]
    for node in model.graph.node:  # what lies between them, so that it stays in eight bits
        if node.op_type in ("Relu", "Add", "Resize") and results.intersection(node.input):
            chosen.append(node.name)
            results.update(node.output)
    names = [port.name for port in model.graph.input]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as afterwards:
        logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
        afterwards.callback(logging.disable, logging.NOTSET)
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quantize_static(
            source,
            result,
            _Examples([dict(zip(names, example, strict=True)) for example in examples]),
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=True,  # or sums overflow on x86 processors that have no VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        return result.read_bytes()


def _widen_weights(graph: onnx.GraphProto) -> None:
    """Undo `graphs`' storage in half precision, which hides weights from the quantizer."""
    stored = {each.name: each for each in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "Cast"]:
        if node.input[0] == f"{node.output[0]}.half":
            weights = numpy_helper.to_array(stored[node.input[0]]).astype(np.float32)
            stored[node.input[0]].CopyFrom(numpy_helper.from_array(weights, node.output[0]))
            graph.node.remove(node)
