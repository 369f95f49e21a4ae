"""The devices that this computer is paired with, and the key that it shows them."""

import getpass
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock
from paramiko import PKey
from platformdirs import user_config_path
from pydantic import Field

from unlens.files import write_atomically
from unlens.formats import Record, Versioned, read_record
from unlens_device.errors import NotFoundError
from unlens_host.fleet.ssh import key_text, private_text


class Device(Record):
    user: str
    host_key: str
    """As in `known_hosts`: its type, a space and its Base64."""


class Devices(Versioned):
    format: Literal["unlens.fleet"] = "unlens.fleet"
    devices: dict[str, Device] = Field(default_factory=dict)
    """By HOST or HOST:PORT, as it was typed. The user's SSH config is asked anew each time."""


class Roster:
    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or user_config_path("unlens")
        self._file = self._folder / "fleet.json"

    def devices(self) -> dict[str, Device]:
        return read_record(Devices, self._file).devices if self._file.exists() else {}

    def find(self, name: str) -> tuple[str, Device]:
        """`booth` will do for `booth.local`."""
        devices, typed = self.devices(), name.rpartition("@")[2]
        for known, device in devices.items():
            if known.lower() in (typed.lower(), f"{typed.lower()}.local"):
                return known, device
        raise NotFoundError(
            "This device is not paired, so its host key is unknown.", f"Run: unlens pair {name}"
        )

    def add(self, name: str, device: Device) -> None:
        self._change(lambda devices: devices | {name: device})

    def forget(self, name: str) -> None:
        known = self.find(name)[0]
        self._change(lambda devices: {n: device for n, device in devices.items() if n != known})

    def key(self) -> PKey:
        path = self._folder / "push-key"
        if not path.exists():
            with self._lock():
                if not path.exists():
                    text = private_text(Ed25519PrivateKey.generate())
                    write_atomically(path, text.encode(), mode=0o600)
        return PKey.from_path(path)

    def named_public_key(self) -> str:
        key, owner = self.key(), f"{getpass.getuser()}@{socket.gethostname()}"
        name = re.sub(r"[^\w.@-]", "-", owner, flags=re.ASCII)[:100]
        return f"{key_text(key)} {name}"

    def _change(self, change: Callable[[dict[str, Device]], dict[str, Device]]) -> None:
        with self._lock():
            record = Devices(devices=change(self.devices()))
            write_atomically(self._file, record.model_dump_json(indent=1).encode())

    def _lock(self) -> FileLock:
        self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._folder / "fleet.lock")
