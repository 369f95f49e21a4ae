"""How to read a file's numbers."""

from typing import Literal, Self

from pydantic import Field

from unlens.formats import Record
from unlens.frame import Bayer


class PixelSettings(Record):
    """What most picture files cannot say about themselves. None leaves it to the file."""

    bit_depth: int | None = Field(default=None, ge=1, le=32)
    black_level: float | None = Field(default=None, ge=0)
    bayer: Bayer | None = None
    channels: Literal["RGB", "BGR"] | None = None
    downsample: int | None = Field(default=None, ge=1)

    def over(self, weaker: Self) -> Self:
        """These settings, with the gaps filled from `weaker`."""
        return weaker.model_copy(update=self.model_dump(exclude_none=True))


AS_STORED = PixelSettings()
