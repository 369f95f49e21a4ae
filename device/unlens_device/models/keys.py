"""The SSH keys that may manage this device's models.

A pairing code is a short-lived key in a form that people can type: both sides derive the same key
from it. The host logs in with that, once, and leaves its own.
"""

import base64
import hashlib
import re
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from unlens.errors import InputError
from unlens.files import write_atomically
from unlens_device.models.gate import gate_command
from unlens_device.setup_code import letters_of, new_setup_code

HOST_KEY = Path("/etc/ssh/ssh_host_ed25519_key.pub")
CODE_LIFETIME_S = 600

_PUBLIC_KEY = re.compile(r"(ssh-ed25519 [A-Za-z0-9+/]{68}) ([\w.@-]{1,100})", re.ASCII)
_OUR_LINE = re.compile(rf'restrict,.* unlens_device\.models\.gate .*" {_PUBLIC_KEY.pattern}')
_INVITATION = "unlens-pairing-until-"


def fingerprint(public_key: str) -> str:
    """As OpenSSH shows it."""
    digest = hashlib.sha256(base64.b64decode(public_key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def host_fingerprint() -> str | None:
    return fingerprint(HOST_KEY.read_text("latin-1")) if HOST_KEY.exists() else None


def key_from_code(code: str) -> Ed25519PrivateKey:
    seed = hashlib.scrypt(letters_of(code), salt=b"unlens pairing", n=2**14, r=8, p=1, dklen=32)
    return Ed25519PrivateKey.from_private_bytes(seed)


def public_text(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


class KeyRing:
    """Our lines in the `authorized_keys` of an account. All others are left as they are."""

    def __init__(self, home: Path, state: Path) -> None:
        self._file = (home / ".ssh" / "authorized_keys").resolve()
        command = shlex.join(gate_command(state)).replace('"', r"\"")
        self._options = f'restrict,command="{command}"'

    def paired(self) -> list[dict[str, str]]:
        keys = [(key, name) for key, name in self._keys() if not name.startswith(_INVITATION)]
        return [{"name": name, "fingerprint": fingerprint(key)} for key, name in keys]

    def trust(self, named_key: str) -> None:
        if not (match := _PUBLIC_KEY.fullmatch(named_key.strip())):
            raise InputError("That is not an Ed25519 public key followed by a name.")
        self._rewrite(lambda key, name: key == match[1], f"{self._options} {match[0]}")

    def revoke(self, wanted: str) -> None:
        self._rewrite(lambda key, name: fingerprint(key) == wanted)

    def invite(self) -> str:
        """A code that works once. It replaces any earlier one."""
        code, until = new_setup_code(), int(time.time() + CODE_LIFETIME_S)
        expiry = time.strftime("%Y%m%d%H%M%S", time.localtime(until))
        options = self._options.replace("restrict,", f'restrict,expiry-time="{expiry}",', 1)
        line = f"{options} {public_text(key_from_code(code))} {_INVITATION}{until}"
        self._rewrite(lambda key, name: name.startswith(_INVITATION), line)
        return code

    def enrol(self, code: str, named_key: str) -> None:
        name = dict(self._keys()).get(public_text(key_from_code(code)), "")
        if not name.startswith(_INVITATION) or int(name.rpartition("-")[2]) < time.time():
            raise InputError("The pairing code is wrong, used or too old.")
        self.trust(named_key)
        self._rewrite(lambda key, name: name.startswith(_INVITATION))

    def _lines(self) -> list[str]:
        data = self._file.read_bytes() if self._file.exists() else b""
        return data.decode(errors="surrogateescape").splitlines()

    def _keys(self) -> list[tuple[str, str]]:
        return [(m[1], m[2]) for m in map(_OUR_LINE.fullmatch, self._lines()) if m]

    def _rewrite(self, drop: Callable[[str, str], bool], *added: str) -> None:
        kept = [
            line
            for line in self._lines()
            if not ((match := _OUR_LINE.fullmatch(line)) and drop(match[1], match[2]))
        ]
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        text = "".join(f"{line}\n" for line in (*kept, *added))
        write_atomically(self._file, text.encode(errors="surrogateescape"), mode=0o600)
