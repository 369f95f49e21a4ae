"""What a bundle says about itself.

Its stages run in order over named arrays of 1 × channels × height × width. They start with
`measurement` and must leave `picture`.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from unlens.formats import Record, Versioned
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.view import View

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


StageSpec = Annotated[NetworkSpec | FilterSpec | WienerSpec, Field(discriminator="kind")]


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
    def _crop_is_inside_the_frame(self) -> Self:
        if self.shape:
            self.view.check_inside(self.shape)
        return self
