"""Checks of the computer: its system, service, disk, temperature and power."""

import importlib.metadata
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from unlens_device.doctor.check import Check, ok, problem, warning
from unlens_device.install import service
from unlens_device.storage import RESERVE_BYTES

_LOW_BYTES = 10**9
_HOT_CELSIUS = 80  # where a Pi starts to slow down
_UNDER_VOLTAGE, _SLOWED, _SINCE_BOOT = 0b0001, 0b1110, 16  # bits of `vcgencmd get_throttled`
_COOL_IT = "Fit a heat sink or fan, and let air into the case."
_POWER_IT = "Use the official power supply, and a powered hub for USB cameras."


def read_fact(path: Path) -> str:
    """A value that the kernel publishes, or nothing where this machine has none."""
    try:
        return path.read_text("utf-8").strip("\0\n")
    except OSError:
        return ""


def pi_model(root: Path) -> str:
    model = read_fact(root / "proc/device-tree/model")
    return model if model.startswith("Raspberry Pi") else ""


def check_system(root: Path) -> Check:
    computer = pi_model(root) or f"{platform.system()} on {platform.machine()}"
    version = importlib.metadata.version("unlens")
    return ok("System", f"unlens {version}, Python {platform.python_version()}, {computer}.")


def check_service() -> Iterator[Check]:
    if not (unit := service.unit_properties()):
        return
    read_log = "Read why: sudo journalctl -u unlens -n 50"
    if unit["ActiveState"] == "inactive":
        yield warning("Service", "It is stopped.", "Run: sudo systemctl start unlens")
    elif unit["MainPID"] == "0":
        yield problem("Service", "It fails to start.", read_log)
    elif restarts := int(unit["NRestarts"]):
        times = "once" if restarts == 1 else f"{restarts} times"
        yield warning("Service", f"It is running, but had to be restarted {times}.", read_log)
    else:
        yield ok("Service", "It is running.")


def check_disk(state: Path) -> Check:
    state = state.absolute()
    folder = next(path for path in (state, *state.parents) if os.access(path, os.F_OK))
    if not folder.is_dir():
        return problem("Disk", f"{folder} is not a folder.", "Name another one with --state.")
    # The service's folder is closed to whoever asks, and only the service need write there.
    inspecting = state == service.STATE and not os.access(folder, os.R_OK)
    if not inspecting and not os.access(folder, os.W_OK):
        fix = f"Run: sudo chown -R $USER {shlex.quote(str(state))}"
        if folder != state:
            fix = "Name another folder with --state."
        elif state == service.STATE:
            fix = "The card may be failing. Download the gallery, then restart the Pi."
        return problem("Disk", f"Nothing can be saved in {state}.", fix)
    free = shutil.disk_usage(folder).free
    finding = f"{free / 1e9:.1f} GB are free for {state}."
    if free >= _LOW_BYTES:
        return ok("Disk", finding)
    verdict = problem if free < RESERVE_BYTES else warning
    return verdict("Disk", finding, "Download shots from the gallery, then delete them there.")


def check_temperature(root: Path) -> Iterator[Check]:
    if pi_model(root) and (reading := read_fact(root / "sys/class/thermal/thermal_zone0/temp")):
        celsius = int(reading) / 1000
        finding = f"The processor is at {celsius:.0f} °C."
        hot = celsius >= _HOT_CELSIUS
        yield warning("Temperature", finding, _COOL_IT) if hot else ok("Temperature", finding)


def check_throttling() -> Iterator[Check]:
    if not (vcgencmd := shutil.which("vcgencmd")):
        return
    answer = subprocess.run([vcgencmd, "get_throttled"], capture_output=True, text=True).stdout
    if not (match := re.search("throttled=(0x[0-9a-f]+)", answer)):
        return  # the permissions check reports a user who may not ask
    flags, name = int(match[1], 16), "Power and throttling"
    if flags & _UNDER_VOLTAGE:
        yield problem(name, "The supply voltage is too low.", _POWER_IT)
    elif flags & _SLOWED:
        yield warning(name, "The Pi is slowing down to stay cool.", _COOL_IT)
    elif flags >> _SINCE_BOOT & _UNDER_VOLTAGE:
        yield warning(name, "The supply voltage has dipped since the Pi started.", _POWER_IT)
    elif flags >> _SINCE_BOOT & _SLOWED:
        yield warning(name, "The Pi has slowed down from heat since it started.", _COOL_IT)
    else:
        yield ok(name, "Steady power and full speed since the Pi started.")
