"""Turning a torch module into a compact ONNX graph that old runtimes load too."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

OPSET, IR_VERSION = 18, 8
_WORTH_HALVING = 256


def to_onnx(
    module: nn.Module, inputs: Sequence[Tensor], *, any_size: bool = False, exact: bool = False
) -> bytes:
    """With `any_size`, the inputs' height and width are left open. `exact` keeps float32."""
    open_sides = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(tensor.contiguous() for tensor in inputs),
            opset_version=OPSET,
            dynamic_shapes=[open_sides] * len(inputs) if any_size else None,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    if not exact:
        _store_in_half_precision(model.graph)
    _forget_source_code(model.graph)
    model.ir_version = IR_VERSION
    return bytes(model.SerializeToString())


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    """The runtime widens the weights again as it loads, so this costs no time."""
    casts = []
    for weights in graph.initializer:
        array = numpy_helper.to_array(weights)
        if array.dtype == np.float32 and array.size >= _WORTH_HALVING and abs(array).max() < 6e4:
            name, stored = weights.name, f"{weights.name}.half"
            weights.CopyFrom(numpy_helper.from_array(array.astype(np.float16), stored))
            casts.append(helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)


def _forget_source_code(graph: onnx.GraphProto) -> None:
    """The exporter notes a stack trace on each node, with the paths of the user's machine."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
