"""The published ways to score a reconstruction. Scores of different protocols do not compare."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from unlens.arrays import Image, Shape, describe, shape_of
from unlens.datasets import Pairs, pld
from unlens.datasets.geometry import Matrix, as_matrix, rescaling
from unlens.datasets.listing import DLMD_SHAPE, DLMD_VIEW
from unlens.datasets.processed import ProcessedPairs
from unlens.errors import InputError
from unlens.imaging.resize import resize, same_frame
from unlens.imaging.view import Crop, View, cropped

Levels = Callable[[Image, Image], tuple[Image, Image]]


def _clip(picture: Image, target: Image) -> tuple[Image, Image]:
    return picture.clip(0, 1), target.clip(0, 1)


def _fit_gain(picture: Image, target: Image) -> tuple[Image, Image]:
    picture = np.maximum(picture, 0)
    energy = np.sum(picture * picture, dtype=np.float64)
    gain = np.sum(picture * target, dtype=np.float64) / energy if energy else 0
    return _clip(picture * np.float32(gain), target)


def _own_maximum(picture: Image, target: Image) -> tuple[Image, Image]:
    return _clip(
        picture / max(float(picture.max()), 1e-12), target / max(float(target.max()), 1e-12)
    )


@dataclass(frozen=True)
class Protocol:
    summary: str
    levels: Levels
    shape: Shape | None = None
    crop: Crop | None = None
    view: View = field(default_factory=View)
    """Turns the scored part upright."""
    homography: Matrix | None = None
    """To the frame that the crop is in."""

    def prepare(self, picture: Image, target: Image) -> tuple[Image, Image]:
        """The two pictures as they are scored."""
        shape = self.shape or shape_of(target)
        if not same_frame(shape_of(target), shape):
            raise InputError(
                f"The pairs are {describe(shape_of(target))} and this protocol is for "
                f"{describe(shape)}.",
                hint="The protocols `plain` and `gain-fit` take any size.",
            )
        View(crop=self.crop).check_inside(shape)
        picture, target = resize(picture, shape), resize(target, shape)
        if self.homography:
            matrix = np.array(self.homography)
            picture, target = (
                cv2.warpPerspective(i, matrix, shape[::-1]) for i in (picture, target)
            )
        return self.levels(cropped(picture, self.crop), cropped(target, self.crop))

    def inside(self, view: View) -> "Protocol":
        """The same levels, for any size, inside a dataset's own crop."""
        upright = view.model_copy(update={"crop": None})
        return replace(self, shape=None, crop=view.crop, view=upright)


_UPRIGHT = DLMD_VIEW.model_copy(update={"crop": None})
_IN_DLMD = DLMD_SHAPE, DLMD_VIEW.crop, _UPRIGHT

PROTOCOLS = {
    "plain": Protocol("the whole frame, clipped to 0…1", _clip),
    "gain-fit": Protocol("the whole frame, times its least-squares gain", _fit_gain),
    "plain-crop": Protocol("the dataset's own crop, clipped to 0…1", _clip),
    "gain-fit-crop": Protocol("the dataset's own crop, times its least-squares gain", _fit_gain),
    "convrml-dlmd": Protocol("the 210×380 crop of 270×480, clipped to 0…1", _clip, *_IN_DLMD),
    "gain-fit-dlmd": Protocol(
        "the 210×380 crop of 270×480, times its least-squares gain", _fit_gain, *_IN_DLMD
    ),
    "modular-dlmd": Protocol(
        "the whole frame at 135×240, each picture divided by its maximum",
        _own_maximum,
        (135, 240),
        view=_UPRIGHT,
    ),
}
PLD_PROTOCOL = "convrml-pld"
"""It depends on a calibration, so `pld_protocol` makes it."""


def protocol_for(name: str, pairs: Pairs) -> Protocol:
    if not name.endswith("-crop"):
        return PROTOCOLS[name]
    if pairs.view.crop:
        return PROTOCOLS[name].inside(pairs.view)
    whole = PROTOCOLS[name.removesuffix("-crop")].inside(pairs.view)
    return replace(whole, summary=f"{whole.summary}, since this dataset has no crop")


def pld_protocol(
    dataset: Path, pairs: Pairs, release: str | None, calibration: Path | None
) -> Protocol:
    """ConvRML scores in the lens camera's frame, inside a crop that differs between releases."""
    folders = [calibration] if calibration else [dataset, dataset / "calibration", dataset.parent]
    camera, alignment = pairs.camera, None
    if isinstance(pairs, ProcessedPairs):
        alignment = pairs.dataset.manifest.streams[pairs.camera].alignment
    if camera not in ("rml", "diffuser"):
        raise InputError(f"{dataset}: This is not laid out as PLD is.")
    release = release or _only_release(camera, folders)
    if calibration or not alignment:
        alignment = pld.read_alignment(camera, release, folders, is_raw=False)[0]
    to_lens = rescaling(alignment.truth_shape, pld.VIEW) @ np.array(alignment.homography)
    top, bottom, left, right = crop = pld.RELEASES[release].scored
    summary = (
        f"the {release} release's {bottom - top}×{right - left} crop of 300×480, warped from the "
        f"{camera} camera's frame to the lens camera's and clipped to 0…1"
    )
    homography = as_matrix(to_lens @ rescaling(pld.VIEW, alignment.shape))
    return Protocol(summary, _clip, pld.VIEW, crop, homography=homography)


def _only_release(camera: str, folders: list[Path]) -> str:
    found = []
    for release in pld.RELEASES:
        with suppress(InputError):
            pld.read_alignment(camera, release, folders, is_raw=False)
            found.append(release)
    if len(found) != 1:
        raise InputError(
            "convrml-pld warps each picture by the homography of PLD's release, and "
            f"{folders[0]} has {'those of both' if found else 'none'}.",
            hint="Give --release, and the folder of the authors' files with --calibration.",
        )
    return found[0]
