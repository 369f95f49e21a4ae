"""Where a typed name leads, by the user's own SSH configuration."""

import getpass
import glob
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import paramiko

from unlens.errors import InputError

CONNECT_S = 5.0

_NAME = re.compile(
    r"(?:(?P<user>\w[\w.-]*)@)?"
    r"(?P<name>(?:(?P<host>\w[\w.-]*)|\[(?P<six>[\w:.%]+)\])(?::(?P<port>\d{1,5}))?)",
    re.ASCII,
)
_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.+)$", re.IGNORECASE | re.MULTILINE)
_DEEPEST_INCLUDE = 8


@dataclass(frozen=True)
class Address:
    name: str
    typed_user: str | None
    host: str
    port: int
    connect_s: float
    settings: paramiko.SSHConfigDict

    @property
    def own_user(self) -> str:
        return self.typed_user or self.settings.get("user") or getpass.getuser()

    @property
    def proxy_command(self) -> str | list[str] | None:
        if (jumps := self.settings.get("proxyjump", "none")) == "none":
            return self.settings.get("proxycommand")
        *earlier, last = jumps.split(",")
        through = ["-J", ",".join(earlier)] if earlier else []
        config = ["-F", str(_ssh_folder() / "config"), "-o", "BatchMode=yes"]
        goal = ["-W", f"[{self.host}]:{self.port}", f"ssh://{last.removeprefix('ssh://')}"]
        return ["ssh", *config, *through, *goal]

    def known_keys(self) -> list[paramiko.PKey]:
        """What the user's `known_hosts` says of this host."""
        name = self.host if self.port == 22 else f"[{self.host}]:{self.port}"
        files = self.settings.get("userknownhostsfile", "~/.ssh/known_hosts")
        known = paramiko.HostKeys()
        for path in filter(Path.is_file, _paths_in(files)):
            for line in path.read_text("utf-8-sig", errors="replace").splitlines():
                if line.startswith(("#", "@")):  # paramiko cannot read markers
                    continue
                try:
                    entry = paramiko.hostkeys.HostKeyEntry.from_line(line)
                except (paramiko.hostkeys.InvalidHostKey, paramiko.SSHException):
                    continue
                for host in entry.hostnames if entry else ():
                    known.add(host, entry.key.get_name(), entry.key)  # type: ignore[union-attr]
        return list((known.lookup(self.settings.get("hostkeyalias", name)) or {}).values())

    def identity_files(self) -> list[Path]:
        usual = [_ssh_folder() / f"id_{kind}" for kind in ("ed25519", "ecdsa", "rsa")]
        named = self.settings.get("identityfile", usual)
        return [path for path in map(Path, named) if path.is_file()]


def resolve(typed: str) -> Address:
    match = _NAME.fullmatch(typed.strip())
    if not match or not 0 < int(match["port"] or 22) < 65536:
        raise InputError(f"{typed!r} is not a host.", hint="Give HOST, HOST:PORT or USER@HOST.")
    file = _ssh_folder() / "config"
    try:
        config = paramiko.SSHConfig.from_text(_with_includes(file) if file.is_file() else "")
        settings = config.lookup(match["host"] or match["six"])
        port = int(match["port"] or settings.get("port", 22))
        patience = settings.get("connecttimeout", "none").removesuffix("s")
        connect_s = CONNECT_S if patience in ("none", "0") else float(patience)
    except (paramiko.SSHException, ValueError) as error:
        raise InputError(f"{file}: {error}.") from error
    return Address(match["name"], match["user"], settings["hostname"], port, connect_s, settings)


def _ssh_folder() -> Path:
    return Path.home() / ".ssh"


def _paths_in(setting: str) -> list[Path]:
    return [Path(word).expanduser() for word in shlex.split(setting.replace(os.sep, "/"))]


def _with_includes(file: Path, depth: int = 0) -> str:
    """paramiko does not follow `Include`."""

    def included(line: re.Match[str]) -> str:
        patterns = (_ssh_folder() / path for path in _paths_in(line[1]))
        files = [Path(found) for each in patterns for found in sorted(glob.glob(str(each)))]  # noqa: PTH207
        texts = [_with_includes(each, depth + 1) for each in files if depth < _DEEPEST_INCLUDE]
        headings = re.findall(r"(?im)^[ \t]*(?:host|match)[ \t=].*$", line.string[: line.start()])
        # The block that holds the line goes on after each file.
        return "".join(f"{text}\n{headings[-1] if headings else 'Host *'}\n" for text in texts)

    return _INCLUDE.sub(included, file.read_text("utf-8-sig", errors="replace"))
