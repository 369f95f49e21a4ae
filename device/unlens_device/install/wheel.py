"""Makes the wheel that travels on an SD card, and takes the installer's files out of it."""

import importlib.metadata
import json
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from unlens.errors import InputError

_INSTALLER_FILES = ("install.sh", "systemd/first-boot.sh", "systemd/unlens-first-boot.service")
_NAME_A_SOURCE = "Name a checkout or a wheel of unlens with --source."


def own_source() -> str:
    """Where this copy of unlens was installed from, as pip recorded it."""
    record = importlib.metadata.distribution("unlens").read_text("direct_url.json")
    if not record:
        raise InputError("It is not known where this unlens came from.", hint=_NAME_A_SOURCE)
    origin = json.loads(record)
    url: str = origin["url"]
    if repository := origin.get("vcs_info"):
        return f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return url2pathname(urlsplit(url).path) if url.startswith("file:") else url


def build_wheel(source: str, folder: Path) -> Path:
    if "://" not in source:  # a bare word would make pip fetch somebody else's package
        path = Path(source).resolve()
        if path.is_file() and path.suffix == ".whl":
            return path
        if not (path.is_file() or (path / "pyproject.toml").is_file()):
            raise InputError(f"{source} is not a checkout, a wheel or a URL.", hint=_NAME_A_SOURCE)
        source = str(path)
    pip_wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]
    built = subprocess.run([*pip_wheel, str(folder), source], capture_output=True, text=True)
    if built.returncode:
        raise InputError(
            f"pip could not build {source}:\n{built.stderr.strip()}\n",
            hint="Check the internet connection, or name a ready wheel with --source.",
        )
    return next(folder.glob("*.whl"))


def installer_files(wheel: Path) -> dict[str, bytes]:
    data = "-".join(wheel.name.split("-")[:2]) + ".data/data/share/unlens"
    try:
        with zipfile.ZipFile(wheel) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
            return {Path(name).name: archive.read(f"{data}/{name}") for name in _INSTALLER_FILES}
    except (zipfile.BadZipFile, KeyError):
        raise InputError(
            f"{wheel.name} is not a whole wheel of unlens under its own name.", hint=_NAME_A_SOURCE
        ) from None
