"""The sheet that shows what a run has learned."""

from pathlib import Path
from statistics import fmean

from torch import Tensor

from unlens.arrays import Image
from unlens.bundle import Model
from unlens.files import write_atomically
from unlens.imaging.metrics import psnr
from unlens.imaging.planes import image_of
from unlens.imaging.resize import resize
from unlens.imaging.sheet import contact_sheet
from unlens.imaging.view import cropped
from unlens.imaging.write import encode_png
from unlens.protocols import PROTOCOLS
from unlens.recon.wiener import Wiener
from unlens_models.budget import Budget
from unlens_models.tensors import to_image

_ROWS, _MAX_SECONDS = 6, 60
_STAGES = {"measurement": "capture", "prepared": "before inversion", "inverted": "after inversion"}


def before_and_after(
    model: Model, measurements: Tensor, targets: Tensor, sheet: Path
) -> tuple[float | None, float, int]:
    """The PSNR of wiener, if there is a PSF, and of the bundle itself, and on how many pairs."""
    wiener = None if model.psf is None else Wiener(resize(model.psf, model.working_shape))
    upright = model.view.model_copy(update={"crop": None, "auto_brightness": False})

    def seen(image: Image) -> Image:
        return cropped(resize(image, model.shape), model.view.crop)

    rows: list[dict[str, Image]] = []
    befores, afters = [], []
    for index, _ in Budget(len(targets), _MAX_SECONDS).steps():
        measurement, target = to_image(measurements[index]), seen(to_image(targets[index]))
        values = {name: batch[0] for name, batch in model.trace(measurement).items()}
        stages = {t: seen(image_of(values[name])) for name, t in _STAGES.items() if name in values}
        row = {title: image / max(float(image.max()), 1e-12) for title, image in stages.items()}
        if wiener:  # it knows no brightness, so it is given the best one
            before = PROTOCOLS["gain-fit"].prepare(seen(wiener(measurement)), target)[0]
            befores.append(psnr(before, target))
            row[f"wiener, {befores[-1]:.1f} dB"] = before
        after = seen(image_of(values["picture"])).clip(0, 1)
        afters.append(psnr(after, target))
        if len(rows) < _ROWS:
            rows.append(row | {f"trained, {afters[-1]:.1f} dB": after, "target": target})
    pictures = [[upright.render(image) for image in row.values()] for row in rows]
    write_atomically(sheet, encode_png(contact_sheet(pictures, [list(row) for row in rows])))
    return fmean(befores) if befores else None, fmean(afters), len(afters)
