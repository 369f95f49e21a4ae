"""Contact sheets: pictures side by side, with captions."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import PIL.ImageOps

from unlens.arrays import Picture8

_GAP, _CAPTION = 6, 20
_PAPER, _INK = (17, 19, 24), (226, 229, 236)


def contact_sheet(
    rows: Sequence[Sequence[Picture8]], titles: Sequence[Sequence[str]] = (), width: int = 320
) -> Picture8:
    """`titles` has a caption for each picture. Rows past its end have none."""
    height = max(round(width * picture.shape[0] / picture.shape[1]) for picture in rows[0])
    row_heights = [height + _GAP + _CAPTION * (row < len(titles)) for row in range(len(rows))]
    size = max(map(len, rows)) * (width + _GAP) + _GAP, sum(row_heights) + _GAP
    sheet = PIL.Image.new("RGB", size, _PAPER)
    pen, font = PIL.ImageDraw.Draw(sheet), PIL.ImageFont.load_default(13)
    for row, pictures in enumerate(rows):
        bottom = sum(row_heights[: row + 1])
        for column, picture in enumerate(pictures):
            left = _GAP + column * (width + _GAP)
            tile = PIL.ImageOps.pad(PIL.Image.fromarray(picture), (width, height), color=_PAPER)
            sheet.paste(tile, (left, bottom - height))
            if row < len(titles):
                pen.text((left, bottom - height - _CAPTION + 2), titles[row][column], _INK, font)
    return np.asarray(sheet)


def wrapped_sheet(
    pictures: Sequence[Picture8], titles: Sequence[str], columns: int, width: int = 320
) -> Picture8:
    rows = [slice(first, first + columns) for first in range(0, len(pictures), columns)]
    return contact_sheet([pictures[row] for row in rows], [titles[row] for row in rows], width)
