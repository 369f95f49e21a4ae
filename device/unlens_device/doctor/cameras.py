"""Checks of the cameras: their libraries, their device files, and a frame from each."""

import getpass
import os
from collections.abc import Iterator
from pathlib import Path

from unlens.errors import CameraError
from unlens_device.cameras import find_cameras, open_camera
from unlens_device.doctor.check import CameraStatus, Check, ok, problem, warning
from unlens_device.doctor.machine import pi_model, read_fact
from unlens_device.exposure import TIMEOUT_S
from unlens_device.install import bindings, service

_BASLER_VENDOR = "2676"
_USB3_MBIT = 5000
_USB_MEMORY_MB_PER_CAMERA = 10  # two frames of 12 bits


def check_libraries(root: Path) -> Iterator[Check]:
    """Only those that this machine has a use for."""
    needed = {}
    if pi_model(root) or (bindings.SYSTEM_PACKAGES / "picamera2").is_dir():
        needed["picamera2"] = bindings.import_picamera2
    if _baslers_on_usb(root):
        needed["pypylon"] = bindings.import_pylon
    for library, load in needed.items():
        try:
            load()
        except CameraError as error:
            yield problem("Camera library", error.message, error.hint)
        else:
            yield ok("Camera library", f"{library} loads.")


def check_permissions(root: Path) -> Iterator[Check]:
    patterns = ("media*", "video*", "dma_heap/*") if pi_model(root) else ()
    video = [path for pattern in patterns for path in sorted((root / "dev").glob(pattern))]
    usb = [_usb_file(root, device) for device in _baslers_on_usb(root)]
    for group, files in {"video": video, "plugdev": usb}.items():
        if closed := [file for file in files if not os.access(file, os.R_OK | os.W_OK)]:
            user = getpass.getuser()
            fix = f"Run: sudo usermod -aG {group} {user}, then log in again."
            if group == "plugdev" and not any(root.glob("etc/udev/rules.d/*basler*")):
                fix = (
                    "In the unlens folder, run: sudo cp systemd/basler.rules /etc/udev/rules.d/ "
                    "and then plug the camera in again."
                )
            yield problem("Permissions", f"{user} may not open {closed[0]}.", fix)
        elif files:
            yield ok("Permissions", f"The camera's files in group {group} can be opened.")


def check_usb(root: Path) -> Iterator[Check]:
    devices = _baslers_on_usb(root)
    if any(float(read_fact(device / "speed") or _USB3_MBIT) < _USB3_MBIT for device in devices):
        yield warning("USB", "A Basler camera is on a USB 2 link.", "Use a USB 3 port and cable.")
    setting = "sys/module/usbcore/parameters/usbfs_memory_mb"
    memory_mb = int(read_fact(root / setting) or 0)  # 0 is no limit
    if 0 < memory_mb < _USB_MEMORY_MB_PER_CAMERA * len(devices):
        yield problem(
            "USB",
            f"{memory_mb} MB of USB memory is too little for {len(devices)} cameras.",
            f"Run: echo 1000 | sudo tee /{setting}",
        )


def check_cameras(root: Path, status: CameraStatus | None) -> Iterator[Check]:
    if status and status.error:
        yield problem("Camera", status.error.message, status.error.hint)
    elif status:
        yield ok("Camera", f"{status.label} is sending frames.")
    elif not (found := find_cameras()):
        if pi_model(root):
            fix = (
                "Switch the Pi off and reseat the ribbon at both ends. A module not made by "
                "Raspberry Pi may need its dtoverlay line in /boot/firmware/config.txt."
            )
            yield problem("Camera", "None was found.", fix)
        else:
            yield warning("Camera", "None was found.", "Plug one in, or try: unlens demo")
    elif service.runs_elsewhere():  # opening it could snatch it from the service
        for _, label in found:
            yield ok("Camera", f"{label} is left to the service, whose Doctor page tests it.")
    else:
        yield from (_take_frame(spec, label) for spec, label in found)


def _take_frame(spec: str, label: str) -> Check:
    try:
        with open_camera(spec) as camera:
            frame = camera.capture(TIMEOUT_S)
    except CameraError as error:
        return problem("Camera", error.message, error.hint)
    height, width = frame.pixels.shape[:2]
    kind = f"{frame.bit_depth}-bit {frame.bayer or 'mono'}"
    return ok("Camera", f"{label} sent a {width}×{height} frame, {kind}.")


def _baslers_on_usb(root: Path) -> list[Path]:
    """From the kernel, which lists a camera that pylon cannot open or is not there to look for."""
    vendors = sorted(root.glob("sys/bus/usb/devices/*/idVendor"))
    return [vendor.parent for vendor in vendors if read_fact(vendor) == _BASLER_VENDOR]


def _usb_file(root: Path, device: Path) -> Path:
    bus, number = (read_fact(device / name).zfill(3) for name in ("busnum", "devnum"))
    return root / "dev/bus/usb" / bus / number
