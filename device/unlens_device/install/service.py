"""The background service, as other programs on the same machine see it."""

import os
import shutil
import subprocess
from pathlib import Path

from unlens.errors import CameraError

UNIT = "unlens.service"
STATE = Path("/var/lib/unlens")


def unit_properties() -> dict[str, str]:
    """What systemd says of the service. Empty where it is not installed."""
    if not (systemctl := shutil.which("systemctl")):
        return {}
    asked = "--property=LoadState,ActiveState,MainPID,NRestarts"
    answer = subprocess.run([systemctl, "show", asked, UNIT], capture_output=True, text=True)
    properties = dict(line.split("=", 1) for line in answer.stdout.splitlines())
    return properties if properties.get("LoadState") == "loaded" else {}


def runs_elsewhere() -> bool:
    """Whether the service is running, as a process other than this one."""
    return int(unit_properties().get("MainPID", 0)) not in (0, os.getpid())


class CameraInUseError(CameraError):
    def __init__(self, camera: str) -> None:
        if runs_elsewhere():
            super().__init__(
                f"{camera} is in use, and the background service {UNIT} is running.",
                hint="Use the service's page, or stop it with: sudo systemctl stop unlens",
            )
        else:
            super().__init__(
                f"{camera} is in use by another program.",
                hint="Close that program. To find it: sudo fuser -v /dev/media* /dev/bus/usb/*/*",
            )
