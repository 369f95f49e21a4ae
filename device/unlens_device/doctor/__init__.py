"""Finds what is wrong with an installation, and says how to fix it."""

from pathlib import Path

from unlens_device.doctor import cameras, machine
from unlens_device.doctor.check import CameraStatus, Check
from unlens_device.doctor.model import check_model

__all__ = ["CameraStatus", "Check", "run_checks"]


def run_checks(
    state: Path,
    *,
    camera: CameraStatus | None = None,
    model: str | None = None,
    root: Path = Path("/"),
) -> list[Check]:
    """Every check that applies to this machine, whose /sys, /dev and /proc lie under `root`.

    A server that owns the camera passes its `camera` status. Otherwise each camera is tried.
    """
    return [
        machine.check_system(root),
        *cameras.check_libraries(root),
        *cameras.check_permissions(root),
        *cameras.check_usb(root),
        *cameras.check_cameras(root, camera),
        *machine.check_service(),
        machine.check_disk(state),
        *machine.check_temperature(root),
        *machine.check_throttling(),
        check_model(model),
    ]
