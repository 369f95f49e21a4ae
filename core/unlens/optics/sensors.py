"""The image sensors that masks are designed for."""

from typing import NamedTuple

from unlens.arrays import Shape
from unlens.errors import InputError


class Sensor(NamedTuple):
    camera: str
    shape: Shape
    pixel_um: float

    @property
    def height_mm(self) -> float:
        return self.shape[0] * self.pixel_um / 1000

    @property
    def width_mm(self) -> float:
        return self.shape[1] * self.pixel_um / 1000

    @property
    def working_shape(self) -> Shape:
        """The size at which masks are judged: about that of the pictures that models make."""
        return round(self.shape[0] * 480 / self.shape[1]), 480


SENSORS = {
    "imx392": Sensor("Basler dart daA1920-160uc", (1200, 1920), 3.45),
    "ov5647": Sensor("Camera Module 1", (1944, 2592), 1.4),
    "imx219": Sensor("Camera Module 2", (2464, 3280), 1.12),
    "imx708": Sensor("Camera Module 3", (2592, 4608), 1.4),
    "imx477": Sensor("HQ Camera", (3040, 4056), 1.55),
    "imx296": Sensor("Global Shutter Camera", (1088, 1456), 3.45),
}
PAPER_SENSOR = "imx392"


def sensor_named(name: str) -> Sensor:
    if name.lower() not in SENSORS:
        raise InputError(f"{name!r} is no known sensor.", hint=f"Choose from {', '.join(SENSORS)}.")
    return SENSORS[name.lower()]
