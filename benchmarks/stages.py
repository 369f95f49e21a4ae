"""From a raw frame to a JPEG, stage by stage: time here, and the work behind the Pi estimates.

    python benchmarks/stages.py [MODEL...]

An estimate is the time for the arithmetic at a share of one core's peak, plus the time for every
array that an operator reads or writes to come from memory, as if nothing stayed in a cache.
"""

import os
import sys
from math import log2, prod

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import cv2
import numpy as np
import onnx

import unlens
from unlens.benchmark import Case, bayer_frame, seconds_each
from unlens.bundle.stages import build_stages
from unlens.imaging.raw import develop
from unlens.imaging.write import encode_jpeg

BOARDS = {"Pi 4": (1.8e9 * 4, 4e9), "Pi 5": (2.4e9 * 8, 9e9)}
"""One core's peak in multiply-adds a second, and the bytes a second that it is assumed to move."""
SHARE_OF_PEAK = {"network": 0.6, "filter": 0.2}
FREE = {"Cast", "Reshape", "Relu"}
"""Done once at loading, done in place, or fused with the convolution before."""


def network_work(data):
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(data)).graph
    shapes = {each.name: list(each.dims) for each in graph.initializer}
    for each in (*graph.input, *graph.value_info, *graph.output):
        shapes[each.name] = [side.dim_value for side in each.type.tensor_type.shape.dim]
    products = floats = 0
    for node in graph.node:
        if node.op_type in FREE:
            continue
        inputs, result = [shapes[name] for name in node.input if name], shapes[node.output[0]]
        floats += sum(map(prod, [*inputs, result]))
        if node.op_type == "Conv":
            products += prod(result) * prod(inputs[1][1:])
        elif node.op_type == "ConvTranspose":
            products += prod(inputs[0]) * prod(inputs[1][1:])
        elif node.op_type == "MatMul":
            products += prod(result) * inputs[0][-1]
    return products, 4 * floats


def filter_work(spec, kernels):
    """A real FFT is about 1.25 n log n multiply-adds, in two passes that each read and write."""
    size, taps = kernels[0].size, len(spec.taps)
    transforms = taps + len({target for _, target in spec.taps})
    return size * (1.25 * log2(size) * transforms + 2 * taps), 4 * size * (
        5 * transforms + 3 * taps
    )


def report(name):
    model, estimates = unlens.load_model(name), np.zeros(len(BOARDS))
    frame = bayer_frame(model)
    measurement = develop(frame, model.shape)
    values, picture = model.trace(measurement), model(measurement)
    shown, totals = model.view.render(picture), np.zeros(2)

    def row(title, run, work=""):
        print(f"  {title:26}{1000 * seconds_each(Case(title, run), 0.2):6.2f} ms{work}")

    def in_words(products, traffic):
        return f"{products / 1e6:8.1f} M multiply-adds{traffic / 1e6:6.1f} MB"

    print(name)
    row("develop", lambda: develop(frame, model.shape))
    stages = build_stages(model.bundle, model.psf, model.working_shape)
    for spec, stage in zip(model.manifest.stages, stages, strict=True):
        if spec.kind == "network":
            title, work = spec.outputs[0], network_work(model.bundle.file(spec.file))
        else:
            title, work = spec.output, filter_work(spec, model.bundle.array(spec.file))
        row(f"{spec.kind} {title}", lambda stage=stage: stage(values), in_words(*work))
        totals += work
        for board, (peak, bandwidth) in enumerate(BOARDS.values()):
            estimates[board] += work[0] / (peak * SHARE_OF_PEAK[spec.kind]) + work[1] / bandwidth
    row("render", lambda: model.view.render(picture))
    row("JPEG", lambda: encode_jpeg(shown))
    row("the model, whole", lambda: model(measurement), in_words(*totals))
    for board, seconds in zip(BOARDS, estimates, strict=True):
        print(f"  Estimate for one core of a {board}: {1000 * seconds:.0f} ms")


cv2.setNumThreads(1)
for name in sys.argv[1:] or ("dlmd", "demo"):
    report(name)
