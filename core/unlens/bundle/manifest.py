"""What a bundle says about itself.

Its stages run in order over named arrays of 1 × channels × height × width. They start with
`measurement` and must leave `picture`.
"""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from unlens.formats import Record, Versioned
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.view import View

MAX_SOLVER_STEPS = 1000
Side = Annotated[int, Field(gt=0, le=8192)]
Size = tuple[Side, Side]


class NetworkSpec(Record):
    """An ONNX graph, with the arrays that it reads and writes in the graph's own order."""

    kind: Literal["network"] = "network"
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    file: str


class FilterSpec(Record):
    """Circular convolutions on a grid. FFTs stay out of ONNX, whose operator is 70 times slower."""

    kind: Literal["filter"] = "filter"
    input: str
    output: str
    file: str
    """The kernels, each as large as the grid."""
    gain: float = 1.0
    taps: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = Field(min_length=1, max_length=256)
    """For each kernel, the input channel that it reads and the output channel that it adds to."""
    extend: bool
    """Whether the input is centred on the grid with its edges extended, or lies in its corner."""
    output_shape: Size
    """How much of the result to keep, from the grid's corner."""


class WienerSpec(Record):
    """The `wiener` method, for the PSF that the model is loaded with."""

    kind: Literal["wiener"] = "wiener"
    input: str
    output: str


class SolverSpec(Record):
    input: str
    output: str
    file: str
    """The PSF's three planes, at the scale that the solver's settings were learned for."""
    origin: tuple[NonNegativeInt, NonNegativeInt]
    """The PSF's pixel that means no shift."""


class AdmmSpec(SolverSpec):
    """Unrolled ADMM, or plug-and-play ADMM if it names the ONNX graph of a `denoiser`."""

    kind: Literal["admm"] = "admm"
    penalties: tuple[tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat], ...] = (
        Field(min_length=1, max_length=MAX_SOLVER_STEPS)
    )
    """Each step's mu1, mu2, mu3 and tau."""
    denoiser: str | None = None


class FistaSpec(SolverSpec):
    """Unrolled FISTA, with a size for each step and channel."""

    kind: Literal["fista"] = "fista"
    step_sizes: tuple[tuple[float, float, float], ...] = Field(max_length=MAX_SOLVER_STEPS)
    paces: tuple[PositiveFloat, ...]


StageSpec = Annotated[
    NetworkSpec | FilterSpec | WienerSpec | AdmmSpec | FistaSpec, Field(discriminator="kind")
]


class Manifest(Versioned):
    format: Literal["unlens.bundle"] = "unlens.bundle"
    name: str = Field(max_length=200)
    description: str = ""
    licence: str = ""
    shape: Size | None
    """The size of the measurements, or None for a model that takes any camera's PSF."""
    working_shape: Size
    """The size at which the stages run. With any camera's PSF, only its pixel count matters."""
    pixels: PixelSettings = PixelSettings()
    view: View = View()
    stages: tuple[StageSpec, ...] = Field(min_length=1, max_length=256)
    scores: dict[str, float] = Field(default_factory=dict)
    sha256: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _all_is_inside_the_frame(self) -> Self:
        if self.shape:
            if prod(self.working_shape) > prod(self.shape):
                raise ValueError("working_shape is larger than shape")
            self.view.check_inside(self.shape)
        return self
