"""A model as a list of stages over named tensors, exactly as a bundle runs it."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Shape
from unlens.bundle.manifest import FilterSpec, NetworkSpec, StageSpec
from unlens.imaging.write import encode_npy
from unlens.recon.extension import Extension
from unlens_models.graphs import to_onnx
from unlens_models.tensors import size_of

Values = dict[str, Tensor]
Store = Callable[[bytes, str], str]
"""Puts a file with this suffix in the bundle, and returns its name."""


class Stage(nn.Module):
    """`forward` takes the `inputs` in order, and returns a tuple of the `outputs`."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    role = ""
    """A name by which a recipe can freeze this stage."""
    exact = False
    """Whether the bundle keeps its weights in single precision rather than half."""

    def export(self, example: Values, store: Store) -> StageSpec:
        """This stage's entry in a manifest. Most stages are an ONNX graph."""
        graph = to_onnx(self, [example[name] for name in self.inputs], exact=self.exact)
        return NetworkSpec(inputs=self.inputs, outputs=self.outputs, file=store(graph, ".onnx"))


class Apply(Stage):
    """Any module of one tensor as a stage. Several stages may share the module."""

    def __init__(self, module: nn.Module, source: str, result: str) -> None:
        super().__init__()
        self.module, self.inputs, self.outputs = module, (source,), (result,)

    def forward(self, tensor: Tensor) -> tuple[Tensor]:
        return (self.module(tensor),)


class Pipeline(nn.Module):
    """Starts from `measurement` and must leave `picture`, both of `shape`."""

    def __init__(self, shape: Shape, stages: Sequence[Stage]) -> None:
        super().__init__()
        self.shape, self.stages = shape, list(stages)
        self.registered = nn.ModuleList(stages)

    def forward(self, measurement: Tensor) -> Values:
        values = {"measurement": measurement}
        for stage in self.stages:
            results = stage(*(values[name] for name in stage.inputs))
            values.update(zip(stage.outputs, results, strict=True))
        return values

    def parts(self) -> dict[str, list[nn.Module]]:
        """What a recipe can freeze: stages by role or number, and the modules inside them."""
        found = defaultdict(list)
        for number, stage in enumerate(self.stages, 1):
            inside = [(path, part) for path, part in stage.named_modules() if path.count(".") < 2]
            for path, part in [(stage.role, stage), (f"stage{number}", stage), *inside]:
                name = path.rpartition(".")[2]
                if name.isidentifier() and any(True for _ in part.parameters()):
                    found[name].append(part)
        return dict(found)

    def parameter_count(self) -> int:
        return sum(each.numel() for each in self.parameters() if each.requires_grad)


class Filter(Stage):
    """The torch side of a bundle's `filter` stage."""

    kernels: Tensor
    fade: Tensor

    def __init__(
        self,
        names: tuple[str, str],
        kernels: Tensor,
        taps: Sequence[tuple[int, int]],
        output_shape: Shape,
        measurement_shape: Shape | None = None,
    ) -> None:
        """Give `measurement_shape` if the input is a measurement, whose edges are extended."""
        super().__init__()
        self.inputs, self.outputs = names[:1], names[1:]
        self.taps, self.output_shape, self.grid = tuple(taps), output_shape, size_of(kernels)
        self.extension = Extension(measurement_shape, self.grid) if measurement_shape else None
        if self.extension:
            self.register_buffer("fade", torch.from_numpy(self.extension.fade), persistent=False)
        self.register_buffer("kernels", kernels.detach(), persistent=False)

    def responses(self) -> Tensor:
        responses: Tensor = torch.fft.rfft2(self.kernels)
        return responses

    def forward(self, planes: Tensor) -> tuple[Tensor]:
        planes = planes.float()
        if self.extension:
            top, bottom, left, right = self.extension.margins
            planes = functional.pad(planes, (left, right, top, bottom), "replicate") * self.fade
        spectra = torch.fft.rfft2(planes, self.grid).unbind(1)
        sums: dict[int, Tensor] = {}
        for (source, target), response in zip(self.taps, self.responses(), strict=True):
            product = spectra[source] * response
            sums[target] = sums[target] + product if target in sums else product
        result = torch.fft.irfft2(torch.stack([sums[i] for i in range(len(sums))], 1), self.grid)
        return (result[..., : self.output_shape[0], : self.output_shape[1]],)

    def export(self, example: Values, store: Store) -> StageSpec:
        kernels = torch.fft.irfft2(self.responses(), self.grid).detach().cpu()
        gain = float(kernels.abs().max()) / 1024
        return FilterSpec(
            input=self.inputs[0],
            output=self.outputs[0],
            file=store(encode_npy((kernels / gain).half().numpy()), ".npy"),
            gain=gain,
            taps=self.taps,
            extend=self.extension is not None,
            output_shape=self.output_shape,
        )
