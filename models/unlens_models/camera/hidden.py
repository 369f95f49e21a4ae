"""The light that reached the lensless camera but that a target does not show."""

import torch
from torch import Tensor, nn

from unlens_models.camera.twin import Twin
from unlens_models.tensors import Box, enlarge, reframe, size_of

_REACH_PAST_FRAME = 0.12
_CELL_PIXELS = 5


def lit_region(targets: Tensor) -> Tensor:
    """Where the targets usually have light: in a rig, the monitor."""
    mean = targets.mean(dim=(0, 1))
    return mean > 0.15 * mean.quantile(0.9)


def visible_box(lit: Tensor) -> Box:
    rows, columns = (torch.nonzero(lit.sum(axis) > 0.05 * lit.sum(axis).max()) for axis in (1, 0))
    top, left = int(rows.min()), int(columns.min())
    return Box(top, left, int(rows.max()) + 1 - top, int(columns.max()) + 1 - left)


def field_box(lit: Tensor) -> Box:
    """The lit region, and a margin wherever it runs off the frame."""
    box, (height, width) = visible_box(lit), size_of(lit)
    down, across = round(_REACH_PAST_FRAME * height), round(_REACH_PAST_FRAME * width)
    top, left = box.top or -down, box.left or -across
    bottom, right = box.top + box.height, box.left + box.width
    bottom, right = bottom + down * (bottom == height), right + across * (right == width)
    return Box(top, left, bottom - top, right - left)


class HiddenLight(nn.Module):
    """Each pair's own unknowns: light above the target's full scale, and light past its frame."""

    in_frame: Tensor
    past_frame: Tensor

    def __init__(self, count: int, lit: Tensor, field: Box) -> None:
        super().__init__()
        self.frame, self.field = Box.frame(size_of(lit)), field
        self.cells = 3, field.height // _CELL_PIXELS, field.width // _CELL_PIXELS
        self.unknowns = nn.Embedding.from_pretrained(
            torch.zeros(count, *self.cells).flatten(1), freeze=False, sparse=True
        )
        self.reach = nn.Parameter(torch.zeros(12, 12))
        in_frame = reframe(torch.ones_like(lit).float(), self.frame, field)
        continued = reframe(lit.float()[None], self.frame, field, "replicate")[0]
        self.register_buffer("in_frame", in_frame)
        self.register_buffer("past_frame", continued * (1 - in_frame))

    def forward(self, twin: Twin, targets: Tensor, index: Tensor | None = None) -> Tensor:
        """The whole scenes behind these targets. With no `index`, a guess for unfitted pairs."""
        targets = reframe(targets, self.frame, self.field, "replicate")
        light = twin.light_of(targets)
        unknown = torch.zeros_like(light)
        if index is not None:
            unknown = enlarge(self.unknowns(index).unflatten(1, self.cells), self.field.shape)
        saturated = ((targets - 0.94) / 0.05).clamp(0, 1) * self.in_frame
        beyond = self.past_frame * torch.sigmoid(4 * enlarge(self.reach, self.field.shape))
        return (
            light * self.in_frame
            + saturated * (unknown + 0.05).clamp(min=0)
            + beyond * (light + unknown).clamp(min=0)
        )
