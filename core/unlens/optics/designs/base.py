"""What every kind of mask is given."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from unlens.arrays import Shape
from unlens.errors import InputError
from unlens.formats import Record
from unlens.optics.mask import Mask
from unlens.optics.sensors import PAPER_SENSOR, SENSORS
from unlens.progress import Progress, ignore_progress

ApertureSide = Annotated[float, Field(ge=0.1, le=25)]
Distance = Annotated[float, Field(ge=0.1, le=200)]
SourceDistance = Annotated[float, Field(ge=1)]
RefractiveIndex = Annotated[float, Field(ge=1.1, le=4)]

PDMS_INDEX = 1.41
MAX_CELLS_ACROSS = 4000


class Design(Record):
    """The settings of a mask. Defaults suit the paper's sensor; `make_design` scales them."""

    SCALED: ClassVar[tuple[str, ...]] = ("aperture_width_mm", "aperture_height_mm")
    """The settings that grow and shrink with the sensor."""

    sensor: str = PAPER_SENSOR
    aperture_width_mm: ApertureSide = 3.02
    aperture_height_mm: ApertureSide = 2.65
    distance_mm: Distance = 2.0
    source_mm: SourceDistance = 435.0
    seed: int = Field(default=0, ge=0)

    @abstractmethod
    def build(self, progress: Progress = ignore_progress) -> Mask: ...

    def _cells_to_cover(self, pitch_um: float, at_least: int = 1, margin: int = 0) -> Shape:
        rows, columns = (
            max(at_least, int(np.ceil(round(1000 * side_mm / pitch_um, 6))) + 2 * margin)
            for side_mm in (self.aperture_height_mm, self.aperture_width_mm)
        )
        if max(rows, columns) > MAX_CELLS_ACROSS:
            raise InputError(
                f"This mask would be {max(rows, columns):,} cells across, and the limit is "
                f"{MAX_CELLS_ACROSS:,}.",
                hint="Choose a smaller aperture or larger cells.",
            )
        return rows, columns

    def _mask(
        self,
        cells: NDArray[Any],
        pitch_um: float,
        refractive_index: float | None = None,
        *,
        smooth: bool = False,
    ) -> Mask:
        return Mask(
            cells=cells.astype(np.float32),
            pitch_um=pitch_um,
            refractive_index=refractive_index,
            smooth=smooth,
            aperture_width_mm=self.aperture_width_mm,
            aperture_height_mm=self.aperture_height_mm,
            distance_mm=self.distance_mm,
            source_mm=self.source_mm,
            sensor=SENSORS[self.sensor],
        )


class Surface(Design):
    """A smooth relief in a clear material, on the paper's fabrication grid."""

    refractive_index: RefractiveIndex = PDMS_INDEX
    pitch_um: float = Field(default=10.0, ge=0.5, le=100)
    map_cells: int = Field(default=750, ge=1, le=MAX_CELLS_ACROSS)

    @property
    def map_shape(self) -> Shape:
        """A map grows beyond `map_cells` if the aperture needs it."""
        return self._cells_to_cover(self.pitch_um, self.map_cells, margin=4)

    def _relief(self, heights_um: NDArray[Any]) -> Mask:
        heights_um = heights_um - heights_um.min()
        return self._mask(heights_um, self.pitch_um, self.refractive_index, smooth=True)
