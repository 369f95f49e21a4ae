"""The Wiener-plus-UNet model, in one pass or several.

Each later pass sends the picture so far through the camera's twin, Wiener-filters what the
measurement has that this prediction lacks, and gives that to another UNet.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens_models.camera.fit import SIDE_MULTIPLE
from unlens_models.camera.simulator import Exposures, Simulator
from unlens_models.camera.twin import Twin
from unlens_models.live.coarse import CoarseRegression
from unlens_models.live.filters import FilterDesign
from unlens_models.live.spec import LiveNetwork
from unlens_models.nets.unet import UNet, colour_head
from unlens_models.pipeline import Apply, Pipeline, Stage
from unlens_models.tensors import Box, Dice, level_of, reframe, size_of

_SPECTRUM_PAIRS = 48
_SHARP = 0.5


def build_live_model(
    spec: LiveNetwork, simulator: Simulator, design_pairs: Iterable[Exposures]
) -> Pipeline:
    twin = simulator.twin
    dice = Dice(0, twin.measured_psf.device)
    # Checking a picture against the measurement needs the light past the frame too.
    shown = simulator.visible.rounded_up(SIDE_MULTIPLE)
    windows = [twin.field] * (len(spec.passes) - 1) + [shown]
    sample = simulator.sample(_SPECTRUM_PAIRS, dice)
    filters = FilterDesign(twin, sample, windows[0])
    scale = spec.check_scale or (1 if filters.fine_detail_passed() > _SHARP else 2)
    modes = min(spec.check_modes, twin.modes) if scale == 2 else 1
    coarse = CoarseRegression(twin, windows[0], spec.coarse_cosines, design_pairs)
    usual_level = float(level_of(sample.measurement / twin.sensor_gain()).mean())

    stages: list[Stage] = [
        Prepare(twin, coarse, scale, usual_level),
        filters.detail_filter(("grey", "detail"), scale),
    ]
    for index, window in enumerate(windows):
        if index:
            names = f"weighted{index - 1}", f"predicted{index}"
            stages += [filters.forward_filter(names, scale, modes), Compare(index, scale, coarse)]
        stages += [
            filters.colour_filter((f"residual{index}", f"filtered{index}"), scale),
            Apply(coarse, f"seen{index}", f"coarse{index}"),
            Pass(index, spec, scale, modes, twin, coarse, window),
        ]
    return Pipeline(twin.shape, stages).to(dice.device)


def _shrink(pictures: Tensor, scale: int) -> Tensor:
    return functional.avg_pool2d(pictures, scale) if scale > 1 else pictures


def _grey(pictures: Tensor) -> Tensor:
    """Several times as quick in ONNX Runtime as a mean."""
    with torch.autocast(pictures.device.type, enabled=False):
        mean = pictures.new_full((1, 3), 1 / 3) @ pictures.flatten(2)
    return mean.view(-1, 1, *size_of(pictures))


class Prepare(Stage):
    """Evens out the sensor, and takes the exposure out so that a dark frame stays dark."""

    inputs, outputs = ("measurement",), ("residual0", "grey", "seen0", "level", "exposure")
    flat_field: Tensor

    def __init__(
        self, twin: Twin, coarse: CoarseRegression, scale: int, usual_level: float
    ) -> None:
        super().__init__()
        self._scale, self._usual_level, self.cosines = scale, usual_level, coarse.transforms()[0]
        self.register_buffer("flat_field", (1 / twin.sensor_gain()).half().float())

    def forward(self, measurement: Tensor) -> tuple[Tensor, ...]:
        even = measurement * self.flat_field
        grey = _grey(even)
        level = level_of(grey)
        # The network still hears of the exposure: it says how noisy the frame is, and what clips.
        exposure = (level / self._usual_level).log().clamp(-5, 3) / 2
        colour, seen = _shrink(even, self._scale), self.cosines(even)
        return colour / level, grey / level, seen / level, level, exposure


class Compare(Stage):
    def __init__(self, index: int, scale: int, coarse: CoarseRegression) -> None:
        super().__init__()
        self.inputs = "residual0", f"predicted{index}"
        self.outputs = f"residual{index}", f"seen{index}"
        self.cosines = coarse.transforms(scale)[0]

    def forward(self, measurement: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
        residual = measurement - predicted[:, :3]
        if predicted.shape[1] > 3:
            residual = residual - predicted[:, 3:]
        return residual, self.cosines(residual)


class Pass(Stage):
    """One UNet at half size over a `window`, with the linear algebra before and after it."""

    colour: Tensor
    shading: Tensor
    polynomials: Tensor

    def __init__(
        self,
        index: int,
        spec: LiveNetwork,
        scale: int,
        modes: int,
        twin: Twin,
        coarse: CoarseRegression,
        window: Box,
    ) -> None:
        super().__init__()
        shape = spec.passes[index]
        self._first, self._last = index == 0, index == len(spec.passes) - 1
        self._scale, self._gamma = scale, float(twin.gamma())
        self._field, self._window, self._frame = coarse.window, window, Box.frame(twin.shape)
        self.inputs = (f"coarse{index}", f"filtered{index}", "level", "exposure")
        self.inputs += (f"features{index - 1}", f"scene{index - 1}") if index else ("detail",)
        self.outputs = (f"features{index}", f"scene{index}", f"weighted{index}")
        if self._last:
            self.outputs = ("picture",)

        self.of_scene = coarse.transforms(scale)[1]
        width, step = shape.widths[0], 2 // scale
        self.stem = nn.Conv2d(8, width, step, stride=step)
        if self._first:
            self.carry = nn.Conv2d(1, width, 2, stride=2)
        else:
            self.carry = nn.Conv2d(spec.passes[index - 1].widths[0], width, 1)
        # Two learned maps tell the network where it is: a fine one, and one at its coarsest level.
        self.fine_place = nn.Parameter(torch.zeros(1, 1, *coarse.window.shrunk(scale).shape))
        coarsest = window.shrunk(2 ** len(shape.widths))
        self.coarse_place = nn.Parameter(torch.zeros(1, 15, *coarsest.shape))
        self.context = nn.Conv2d(16, shape.widths[-1], 1)
        self.unet = UNet(shape.widths, shape.down, shape.up)
        self.head = colour_head(width, 2 if self._last else step)
        if not self._last:
            self.register_buffer("colour", twin.colour())
            self.register_buffer("shading", _shrink(twin.shading(), scale).half().float())
            self.register_buffer("polynomials", twin.polynomials[1:modes].half().float())

    def forward(
        self,
        coarse: Tensor,
        filtered: Tensor,
        level: Tensor,
        exposure: Tensor,
        carried: Tensor,
        scene: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        """The first pass is `carried` the fine detail, and a later one the features before it."""
        with torch.autocast(coarse.device.type, enabled=False):
            planes = self._cropped(self._linear_estimates(coarse, filtered, scene))
        place = self.coarse_place.expand(planes.shape[0], -1, -1, -1)
        context = self.context(torch.cat([place, exposure.expand_as(place[:, :1])], 1))
        features = self.unet(self.stem(planes) + self.carry(self._cropped(carried)), context)
        change, guess = self.head(features).float(), planes[:, :3]
        with torch.autocast(coarse.device.type, enabled=False):
            if self._last:
                picture = self._toned(change + self._at_full_size(guess))
                picture = picture * level ** (1 / self._gamma)
                return (reframe(picture, self._window, self._frame),)
            light = change + guess
            return features, light, self._weighted(light)

    def _weighted(self, light: Tensor) -> Tensor:
        """What the forward filter takes: the light at the mask, then its grey for each mode."""
        shaded = (self.colour @ light.flatten(2)).view(light.shape) * self.shading
        if not len(self.polynomials):
            return shaded
        return torch.cat([shaded, _grey(shaded) * self.polynomials], 1)

    def _linear_estimates(self, coarse: Tensor, filtered: Tensor, scene: Tensor | None) -> Tensor:
        """Eight planes, of which the first three are the best linear guess at the scene."""
        corrected = filtered + self.of_scene.pictures(coarse - self.of_scene(filtered))
        if scene is None:
            estimates = corrected, corrected - self.of_scene.pictures(coarse)
        else:
            estimates = scene, 2 * corrected
        place = self.fine_place.expand(filtered.shape[0], -1, -1, -1)
        return torch.cat([*estimates, filtered[:, 1:2], place], 1)

    def _cropped(self, planes: Tensor) -> Tensor:
        scale = self._field.width // planes.shape[-1]
        return reframe(planes, self._field.shrunk(scale), self._window.shrunk(scale))

    def _at_full_size(self, pictures: Tensor) -> Tensor:
        if self._scale == 1:
            return pictures
        return functional.interpolate(pictures, scale_factor=2.0, mode="bilinear")

    def _toned(self, light: Tensor) -> Tensor:
        """The target's gamma, straightened near black. A slight one is left to the network."""
        if abs(self._gamma - 1) < 0.1:
            return light
        toned: Tensor = light * (light * light + 0.003) ** ((1 / self._gamma - 1) / 2)
        return toned
