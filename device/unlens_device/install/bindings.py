"""Imports the camera makers' libraries, and says what to do when that fails."""

import importlib
import importlib.metadata
import importlib.util
import os
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

from unlens.errors import CameraError

SYSTEM_PYTHON = Path("/usr/bin/python3")
SYSTEM_PACKAGES = Path("/usr/lib/python3/dist-packages")
INSTALLED_PREFIX = Path("/opt/unlens")
_APT_INSTALL = "sudo apt install --no-install-recommends"


def import_pylon() -> ModuleType:
    try:
        return importlib.import_module("pypylon.pylon")
    except ImportError as error:
        installed = Path(sys.prefix).is_relative_to(INSTALLED_PREFIX)
        fix = "sudo unlens-install --basler" if installed else f"{_pip()} install 'pypylon>=26.10'"
        missing = isinstance(error, ModuleNotFoundError)
        state = "is not installed" if missing else f"does not load ({error})"
        raise CameraError(f"pypylon, Basler's library, {state}.", hint=f"Run: {fix}") from error


def import_picamera2() -> ModuleType:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:WARN")
    try:
        return importlib.import_module("picamera2")
    except ModuleNotFoundError as error:
        raise _missing(error) from error
    except (ImportError, ValueError, AttributeError) as error:  # how compiled modules disagree
        raise binary_mismatch(error) from error


def _missing(error: ModuleNotFoundError) -> CameraError:
    if not (SYSTEM_PACKAGES / "picamera2").is_dir():
        return CameraError(
            "picamera2 and libcamera, the Pi's camera libraries, are not installed.",
            hint=f"On Raspberry Pi OS, run: {_APT_INSTALL} python3-picamera2",
        )
    if str(SYSTEM_PACKAGES) in sys.path:
        return binary_mismatch(error)
    if sys.prefix != sys.base_prefix and Path(sys.executable).resolve() == SYSTEM_PYTHON.resolve():
        fix = f"Run: {SYSTEM_PYTHON} -m venv --system-site-packages {shlex.quote(sys.prefix)}"
    else:
        fix = "Only the system's own Python can load it. In the unlens folder: sudo ./install.sh"
    return CameraError("picamera2 is installed, but hidden by this Python environment.", hint=fix)


def binary_mismatch(error: Exception) -> CameraError:
    """The OS builds picamera2, libcamera and NumPy together; pip's copy of one breaks the set."""
    system_numpy = next(
        iter(importlib.metadata.distributions(name="numpy", path=[str(SYSTEM_PACKAGES)])), None
    )
    about_numpy = any(word in str(error).lower() for word in ("numpy", "_array_api"))
    if about_numpy and system_numpy and _comes_from_pip("numpy"):
        fix = f"{_pip()} install numpy=={system_numpy.version} {' '.join(_users_of_numpy())}"
    elif _comes_from_pip("picamera2"):
        fix = f"{_pip()} uninstall picamera2"
    else:
        fix = f"{_APT_INSTALL} --reinstall python3-picamera2 python3-libcamera"
    return CameraError(
        f"picamera2 does not match the libraries beside it (a binary mismatch: {error}).",
        hint=f"Run: {fix}",
    )


def _users_of_numpy() -> list[str]:
    """Named beside an older NumPy, these are taken back to releases that accept it."""

    def needs(package: str) -> list[str]:
        lines = importlib.metadata.requires(package) or []
        return [re.split(r"[^\w.-]", line)[0] for line in lines if "extra ==" not in line]

    installed = {found.name.lower() for found in importlib.metadata.distributions()}
    return [name for name in needs("unlens") if name in installed and "numpy" in needs(name)]


def _comes_from_pip(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.origin and not Path(spec.origin).is_relative_to(SYSTEM_PACKAGES))


def _pip() -> str:
    return f"{shlex.quote(sys.executable)} -m pip"
