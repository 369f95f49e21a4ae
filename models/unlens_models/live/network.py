"""The Wiener-plus-UNet model, in one pass or several.

Each later pass sends the picture so far through the camera's twin, Wiener-filters what the
measurement has that this prediction lacks, and gives that to another UNet.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Shape
from unlens_models.camera.fit import SIDE_MULTIPLE
from unlens_models.camera.simulator import Exposures, Simulator
from unlens_models.camera.twin import Twin
from unlens_models.live.linear import CoarseRegression, WienerDesign, half_size_kernels
from unlens_models.live.spec import LiveNetwork
from unlens_models.nets.unet import UNet
from unlens_models.pipeline import Apply, Filter, Pipeline, Stage
from unlens_models.tensors import Box, Dice, level_of, reframe

_SPECTRUM_PAIRS = 48
_SHARP = 0.5


def build_live_model(
    spec: LiveNetwork, simulator: Simulator, design_pairs: Iterable[Exposures]
) -> Pipeline:
    twin = simulator.twin
    dice = Dice(0, twin.measured_psf.device)
    # Checking a picture against the measurement needs the light past the frame too.
    window = twin.field if len(spec.passes) > 1 else simulator.visible.rounded_up(SIDE_MULTIPLE)
    sample = simulator.sample(_SPECTRUM_PAIRS, dice)
    wiener = WienerDesign(twin, sample)
    scale = spec.check_scale or (1 if wiener.fine_detail_passed() > _SHARP else 2)
    coarse = CoarseRegression(twin, window, spec.coarse_cosines, design_pairs)

    stages: list[Stage] = [
        Prepare(twin, coarse, float(level_of(sample.measurement / twin.sensor_gain()).mean())),
        wiener.filter(("residual0", "filtered0"), window, sharp=True),
    ]
    for index in range(len(spec.passes)):
        if index:
            stages += [
                _forward_filter(twin, spec, scale, index),
                Compare(index, scale, coarse),
                wiener.filter((f"residual{index}", f"filtered{index}"), window, scale, sharp=False),
            ]
        stages.append(Apply(coarse, f"seen{index}", f"coarse{index}"))
        stages.append(Pass(index, spec, scale, twin, coarse))
    return Pipeline(twin.shape, stages).to(dice.device)


def _forward_filter(twin: Twin, spec: LiveNetwork, scale: int, index: int) -> Filter:
    kernels = twin.kernels()
    if scale == 2:
        variation = twin.variation_kernels()[: spec.check_modes - 1].repeat_interleave(3, 0)
        kernels = torch.cat([half_size_kernels(kernels), variation])
    taps = [(plane, plane % 3) for plane in range(len(kernels))]
    shape = twin.shape[0] // scale, twin.shape[1] // scale
    return Filter((f"weighted{index - 1}", f"predicted{index}"), kernels, taps, shape)


def _shrink(pictures: Tensor, scale: int) -> Tensor:
    return functional.avg_pool2d(pictures, scale) if scale > 1 else pictures


class Prepare(Stage):
    """Evens out the sensor, and takes the exposure out so that a dark frame stays dark."""

    inputs, outputs = ("measurement",), ("residual0", "seen0", "level", "exposure")
    flat_field: Tensor

    def __init__(self, twin: Twin, coarse: CoarseRegression, usual_level: float) -> None:
        super().__init__()
        self._usual_level, self.cosines = usual_level, coarse.transforms()[0]
        self.register_buffer("flat_field", (1 / twin.sensor_gain()).half().float())

    def forward(self, measurement: Tensor) -> tuple[Tensor, ...]:
        even = measurement * self.flat_field
        level = level_of(even)
        # The network still hears of the exposure: it says how noisy the frame is, and what clips.
        exposure = (level / self._usual_level).log().clamp(-5, 3) / 2
        return even / level, self.cosines(even) / level, level, exposure


class Compare(Stage):
    def __init__(self, index: int, scale: int, coarse: CoarseRegression) -> None:
        super().__init__()
        self.inputs = "residual0", f"predicted{index}"
        self.outputs = f"residual{index}", f"seen{index}"
        self._scale, self.cosines = scale, coarse.transforms(scale)[0]

    def forward(self, measurement: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
        residual = _shrink(measurement, self._scale) - predicted
        return residual, self.cosines(residual)


class Pass(Stage):
    """One UNet at half size, with the linear algebra before and after it."""

    colour: Tensor
    weights: Tensor

    def __init__(
        self, index: int, spec: LiveNetwork, scale: int, twin: Twin, coarse: CoarseRegression
    ) -> None:
        super().__init__()
        shape = spec.passes[index]
        self._first, self._last = index == 0, index == len(spec.passes) - 1
        self._in_scale = 1 if self._first else scale
        self._out_scale = 1 if self._last else scale
        self._window, self._frame = coarse.window, Box.frame(twin.shape)
        self._gamma = float(twin.gamma())
        self.inputs = (f"coarse{index}", f"filtered{index}", "level", "exposure")
        if not self._first:
            self.inputs += (f"features{index - 1}", f"scene{index - 1}")
        self.outputs = (f"features{index}", f"scene{index}", f"weighted{index}")
        if self._last:
            self.outputs = ("picture",)

        self.of_scene = coarse.transforms(self._in_scale)[1]
        width, step = shape.widths[0], 2 // self._in_scale
        self.stem = nn.Conv2d(8, width, step, stride=step)
        self.carry = None if self._first else nn.Conv2d(spec.passes[index - 1].widths[0], width, 1)
        # Two learned maps tell the network where it is: a fine one, and one at its coarsest level.
        self.fine_place = nn.Parameter(torch.zeros(1, 1, *self._size(self._in_scale)))
        self.coarse_place = nn.Parameter(torch.zeros(1, 15, *self._size(2 ** len(shape.widths))))
        self.context = nn.Conv2d(16, shape.widths[-1], 1)
        self.unet = UNet(shape.widths, shape.down, shape.up)
        self.head = nn.Conv2d(width, 3 * (2 // self._out_scale) ** 2, 1)
        self.head.weight.data *= 0.1
        if not self._last:
            self.register_buffer("colour", twin.colour())
            weights = _shrink(twin.shading(), scale)[None]
            if scale == 2:
                weights = weights * twin.polynomials[: spec.check_modes, None]
            self.register_buffer("weights", weights.half().float())

    def forward(
        self, coarse: Tensor, filtered: Tensor, level: Tensor, exposure: Tensor, *earlier: Tensor
    ) -> tuple[Tensor, ...]:
        with torch.autocast(coarse.device.type, enabled=False):
            guess, *others = self._linear_estimates(coarse, filtered, *earlier[1:])
        count = guess.shape[0]
        features = self.stem(
            torch.cat([guess, *others, self.fine_place.expand(count, -1, -1, -1)], 1)
        )
        if self.carry:
            features = features + self.carry(earlier[0])
        place = self.coarse_place.expand(count, -1, -1, -1)
        context = self.context(torch.cat([place, exposure.expand_as(place[:, :1])], 1))
        features = self.unet(features, context)
        light = _shuffle(self.head(features).float(), 2 // self._out_scale)
        with torch.autocast(coarse.device.type, enabled=False):
            light = light + self._resized(guess)
            if self._last:
                picture = self._toned(light) * level ** (1 / self._gamma)
                return (reframe(picture, self._window, self._frame),)
            coloured = (self.colour @ light.flatten(2)).view(light.shape)
            return features, light, (coloured[:, None] * self.weights).flatten(1, 2)

    def _linear_estimates(self, coarse: Tensor, filtered: Tensor, *scene: Tensor) -> list[Tensor]:
        """Seven planes, of which the first three are the best linear guess at the scene."""
        colour = filtered[:, :3]
        corrected = colour + self.of_scene.pictures(coarse - self.of_scene(colour))
        if scene:
            return [scene[0], 2 * corrected, filtered[:, 1:2]]
        sharper = filtered[:, 3:] - filtered[:, 1:2]
        return [corrected, corrected - self.of_scene.pictures(coarse), sharper]

    def _toned(self, light: Tensor) -> Tensor:
        """The target's gamma, straightened near black. A slight one is left to the network."""
        if abs(self._gamma - 1) < 0.1:
            return light
        toned: Tensor = light * (light * light + 0.003) ** ((1 / self._gamma - 1) / 2)
        return toned

    def _size(self, scale: int) -> Shape:
        return self._window.height // scale, self._window.width // scale

    def _resized(self, pictures: Tensor) -> Tensor:
        if self._in_scale > self._out_scale:
            return functional.interpolate(pictures, scale_factor=2.0, mode="bilinear")
        return _shrink(pictures, self._out_scale // self._in_scale)


def _shuffle(features: Tensor, factor: int) -> Tensor:
    return functional.pixel_shuffle(features, factor) if factor > 1 else features
