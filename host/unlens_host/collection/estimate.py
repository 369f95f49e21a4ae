"""What a run will take, before it starts."""

from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal

from unlens.datasets.manifest import DISPLAYED
from unlens_device.storage import RESERVE_BYTES, free_bytes
from unlens_host.calibration.result import Findings
from unlens_host.plan import Plan


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min" if seconds >= 90 else f"{seconds:.0f} s"


class Estimate(NamedTuple):
    samples: int
    seconds: float
    bytes: int
    free_bytes: int

    @property
    def fits(self) -> bool:
        return self.bytes + RESERVE_BYTES <= self.free_bytes

    def __str__(self) -> str:
        return (
            f"{self.samples:,} samples will take about {duration(self.seconds)} and "
            f"{decimal(self.bytes)}. The disk has {decimal(self.free_bytes)} free."
        )


def estimate(plan: Plan, findings: Findings, samples: int, folder: Path) -> Estimate:
    shots = 2 if plan.ambient else 1
    size = shots * sum(camera.frame_bytes for camera in findings.cameras.values())
    if shown := findings.streams.get(DISPLAYED):
        size += 2 * shown.shape[0] * shown.shape[1]
    seconds = shots * (findings.settle_ms / 1000 + findings.capture_s)
    return Estimate(samples, samples * seconds, samples * size, free_bytes(folder))
