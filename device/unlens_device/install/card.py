"""The boot partition of a Raspberry Pi OS card, and what makes it install unlens."""

import re
import shutil
from pathlib import Path

from unlens.errors import InputError
from unlens.files import write_atomically

ON_THE_PI = "/boot/firmware/unlens"
_RUN = f"systemd.run={ON_THE_PI}/first-boot.sh"
# Alone, systemd.run boots to nothing else and then powers off. These keep the boot an ordinary one.
_ORDINARY_BOOT = [
    "systemd.run_success_action=none",
    "systemd.run_failure_action=none",
    "systemd.unit=graphical.target",
    "systemd.wants=kernel-command-line.service",
]
_NAME = r"""[ \t]*['"]?([A-Za-z0-9-]+)['"]?\s*(#|$)"""
# Where Raspberry Pi Imager keeps its settings: for Bookworm, for Trixie, and in an older form.
_HOSTNAME_SETTINGS = {
    "firstrun.sh": rf"set_hostname{_NAME}",
    "user-data": rf"^hostname *:{_NAME}",
    "custom.toml": rf"^hostname *={_NAME}",
}
_WIFI_SETTINGS = {
    "firstrun.sh": r"set_wlan",
    "network-config": r"^\s*wifis:",
    "custom.toml": r"^\[wlan\]",
}
_REFLASH = "Flash Raspberry Pi OS Lite (64-bit) with Raspberry Pi Imager."


class Card:
    def __init__(self, boot: Path) -> None:
        self.boot, self.folder = boot, boot / "unlens"
        if not ((boot / "cmdline.txt").is_file() and (boot / "config.txt").is_file()):
            raise InputError(
                f"{boot} is not the boot partition of a Raspberry Pi OS card.",
                hint="Plug the card in again after flashing it, and name the drive called bootfs.",
            )
        if not any(word.startswith("root=") for word in self._cmdline()[0]):
            raise InputError("The first line of cmdline.txt names no root=.", hint=_REFLASH)
        if any(boot.glob("kernel7*.img")):
            raise InputError("This card holds a 32-bit system.", hint=_REFLASH)
        if not any(boot.glob("initramfs*")):
            raise InputError("This card holds a system older than Bookworm.", hint=_REFLASH)

    @property
    def installed(self) -> bool:
        return (self.folder / "installed").exists()

    @property
    def hostname(self) -> str | None:
        """The one chosen in Raspberry Pi Imager."""
        match = self._search(_HOSTNAME_SETTINGS)
        return match[1].lower() if match else None

    @property
    def has_wifi(self) -> bool:
        return self._search(_WIFI_SETTINGS) is not None

    @property
    def waiting(self) -> dict[str, str]:
        """The options that no boot has carried out yet, by name. A switch's value is empty."""
        lines = (line.partition("=") for line in self._read("unlens/options").splitlines())
        return {name.removeprefix("--"): value for name, _, value in lines}

    def write(self, files: dict[str, bytes], options: list[str]) -> None:
        """The boot hook goes last, so that a card pulled out early still boots as it did."""
        needed = sum(map(len, files.values())) + 10**6
        if shutil.disk_usage(self.boot).free < needed:
            raise InputError(f"{self.boot} needs {needed / 1e6:.0f} MB free.", hint=_REFLASH)
        for old in [
            self.folder / "options",
            self.folder / "setup-code",
            *self.folder.glob("*.whl"),
        ]:
            old.unlink(missing_ok=True)
        lines = "".join(f"{option}\n" for option in options).encode()
        for name, content in (files | {"options": lines}).items():
            write_atomically(self.folder / name, content, mode=0o777 if ".sh" in name else 0o666)
        self._hook_into_boot()

    def _hook_into_boot(self) -> None:
        words, *unread = self._cmdline()
        if _RUN in words:
            return
        # Imager's first run, if there is one, comes first and has chosen how that boot ends.
        shared = any(word.startswith("systemd.run=") for word in words)
        words += [_RUN] if shared else [_RUN, *_ORDINARY_BOOT]
        text = "".join(" ".join(line) + "\n" for line in [words, *unread])
        write_atomically(self.boot / "cmdline.txt", text.encode())

    def _cmdline(self) -> list[list[str]]:
        """The words of each line. The Pi reads only the first."""
        return [line.split() for line in self._read("cmdline.txt").strip().split("\n")]

    def _read(self, name: str) -> str:
        path = self.boot / name
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""

    def _search(self, patterns: dict[str, str]) -> re.Match[str] | None:
        for name, pattern in patterns.items():
            if match := re.search(pattern, self._read(name), re.MULTILINE):
                return match
        return None
