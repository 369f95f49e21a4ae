"""A whole bundle as one ONNX graph, for runtimes that have never heard of unlens."""

import json

import onnx
import onnx.compose
import torch
from onnx import helper
from torch import Tensor, nn

from unlens.arrays import Floats, Shape
from unlens.bundle import Model
from unlens.bundle.manifest import FilterSpec, NetworkSpec
from unlens.bundle.stages import Graph
from unlens.errors import InputError
from unlens.imaging.planes import image_of
from unlens.recon.extension import Extension
from unlens_models.export import check_agreement, probe
from unlens_models.graphs import IR_VERSION, OPSET, to_onnx
from unlens_models.tensors import size_of


class MatrixFilter(nn.Module):
    """A `filter` stage with its Fourier transforms as matrix products.

    Many runtimes lack ONNX's DFT operator, and where it exists it is far slower than these.
    """

    down: Tensor
    across: Tensor
    real: Tensor
    imaginary: Tensor
    up: Tensor
    back: Tensor

    def __init__(self, spec: FilterSpec, kernels: Floats, shape: Shape) -> None:
        super().__init__()
        self._taps, grid = spec.taps, (kernels.shape[1], kernels.shape[2])
        placed = [_placement(spec, shape, grid, axis) for axis in (0, 1)]
        down, across = torch.fft.fft(placed[0], dim=0), torch.fft.rfft(placed[1], dim=0).T
        up = torch.fft.ifft(torch.eye(grid[0]), dim=0)[: spec.output_shape[0]]
        each_bin = torch.eye(grid[1] // 2 + 1, dtype=torch.complex64)
        back = torch.fft.irfft(torch.cat([each_bin, 1j * each_bin]), grid[1])
        responses = torch.fft.rfft2(torch.from_numpy(kernels) * spec.gain)
        matrices = {
            "down": _real_form(down),
            "across": torch.stack([across.real, across.imag]),
            "real": responses.real,
            "imaginary": responses.imag,
            "up": _real_form(up),
            "back": back[:, : spec.output_shape[1]],
        }
        for name, matrix in matrices.items():
            self.register_buffer(name, matrix.contiguous())

    def forward(self, planes: Tensor) -> Tensor:
        """A spectrum is its real part above its imaginary part."""
        spectra = self.down @ (planes[0, :, None] @ self.across).flatten(1, 2)
        real, imaginary = spectra[[source for source, _ in self._taps]].chunk(2, 1)
        products = torch.cat(
            [
                real * self.real - imaginary * self.imaginary,
                real * self.imaginary + imaginary * self.real,
            ],
            1,
        )
        targets = torch.tensor([target for _, target in self._taps])
        if (count := max(target for _, target in self._taps) + 1) < len(self._taps):
            adding = (torch.arange(count)[:, None] == targets).float()
            products = (adding @ products.flatten(1)).unflatten(1, size_of(products))
        else:
            products = products[sorted(range(count), key=lambda tap: self._taps[tap][1])]
        return (torch.cat((self.up @ products).chunk(2, 1), 2) @ self.back)[None]


def _placement(spec: FilterSpec, shape: Shape, grid: Shape, axis: int) -> Tensor:
    """Grid × side: how one axis of the input lies on the grid. The extension is separable."""
    if not spec.extend:
        return torch.eye(grid[axis], shape[axis])
    extension = Extension(shape, grid)
    nearest = (torch.arange(grid[axis]) - extension.margins[2 * axis]).clamp(0, shape[axis] - 1)
    return torch.eye(shape[axis])[nearest] * torch.from_numpy(extension.fade.max(1 - axis))[:, None]


def _real_form(matrix: Tensor) -> Tensor:
    halves = [matrix.real, -matrix.imag], [matrix.imag, matrix.real]
    return torch.cat([torch.cat(half, 1) for half in halves])


def single_file(model: Model) -> bytes:
    """From `measurement` to `picture`, both 1 × RGB × the model's working size."""
    measurement = probe(model.working_shape, model.psf)
    example = model.trace(measurement)
    merged, latest = (
        helper.make_graph([], model.manifest.name, [], []),
        {"measurement": "measurement"},
    )
    for number, spec in enumerate(model.manifest.stages):
        if isinstance(spec, NetworkSpec):
            data, inputs, outputs = model.bundle.file(spec.file), spec.inputs, spec.outputs
        elif isinstance(spec, FilterSpec):
            planes = torch.from_numpy(example[spec.input])
            matrices = MatrixFilter(spec, model.bundle.array(spec.file), size_of(planes))
            data, inputs, outputs = (
                to_onnx(matrices, [planes], exact=True),
                (spec.input,),
                (spec.output,),
            )
        else:
            raise InputError(
                f"The model's {spec.kind} stage cannot be part of an ONNX graph.",
                hint="`unlens distill` makes a live model of it, which can.",
            )
        graph = onnx.compose.add_prefix_graph(onnx.load_from_string(data).graph, f"stage{number}/")
        for name, port in zip(inputs, graph.input, strict=True):
            merged.node.append(helper.make_node("Identity", [latest[name]], [port.name]))
        merged.node.extend(graph.node)
        merged.initializer.extend(graph.initializer)
        latest |= {name: port.name for name, port in zip(outputs, graph.output, strict=True)}
    merged.node.append(helper.make_node("Identity", [latest["picture"]], ["picture"]))
    for ports, name in ((merged.input, "measurement"), (merged.output, "picture")):
        ports.append(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, example[name].shape)
        )
    whole = helper.make_model(
        merged, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    about = model.manifest.model_dump(mode="json", include={"shape", "pixels", "view", "licence"})
    helper.set_model_props(whole, {name: json.dumps(value) for name, value in about.items()})
    data = whole.SerializeToString()

    (picture,) = Graph(data)(example["measurement"])
    check_agreement(image_of(picture[0]), image_of(example["picture"][0]))
    return bytes(data)
