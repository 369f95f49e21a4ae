"""Leaving this computer's key on a device, once a person has compared its fingerprint."""

import shlex
from contextlib import closing

from unlens.errors import InputError, UnlensError
from unlens_device.models.keys import fingerprint, key_from_code
from unlens_host.fleet.address import resolve
from unlens_host.fleet.link import SILENCE_S, Link
from unlens_host.fleet.roster import Device, Roster
from unlens_host.fleet.ssh import (
    LINK_ERRORS,
    LoginError,
    as_login_key,
    greet,
    key_text,
    log_in,
    own_keys,
)

PUSH_ACCOUNT = "unlens"


class Introduction:
    """A device that has shown its host key. Later connections accept that key and no other."""

    def __init__(self, name: str, roster: Roster) -> None:
        self.address, self._roster = resolve(name), roster
        with closing(greet(self.address)) as transport:
            key = transport.get_remote_server_key()
        self._host_key = key_text(key)
        self.fingerprint = fingerprint(self._host_key)
        known = [each for each in self.address.known_keys() if each.get_name() == key.get_name()]
        if known and key not in known:
            raise UnlensError(
                f"The host key, {self.fingerprint}, differs from the one in your known_hosts.",
                hint="If the device was reinstalled, remove the old one with `ssh-keygen -R`.",
            )
        before = roster.devices().get(self.address.name)
        self.has_changed = before is not None and before.host_key != self._host_key

    def compare(self, expected: str) -> None:
        if expected.strip().removeprefix("SHA256:") != self.fingerprint.removeprefix("SHA256:"):
            raise InputError(f"The fingerprint is {self.fingerprint}, and not the one you gave.")

    def pair_by_code(self, code: str) -> None:
        user, key = self.address.typed_user or PUSH_ACCOUNT, as_login_key(key_from_code(code))
        try:
            link = Link(log_in(self.address, self._host_key, user, [key]))
        except LoginError:
            raise InputError(
                "The pairing code is wrong, used or too old.", "Get a new one on the Models page."
            ) from None
        with link:
            link.ask({"do": "enrol", "code": code, "key": self._roster.named_public_key()})
        self._remember(user)

    def pair_by_login(self, state: str | None = None, program: str = "unlens") -> None:
        """For a device that runs under the user's own account. That login is used only here."""
        user = self.address.own_user
        command = [program, "model", "trust", *([f"--state={state}"] if state else [])]
        with closing(log_in(self.address, self._host_key, user, own_keys(self.address))) as link:
            try:
                channel = link.open_session(timeout=SILENCE_S)
                channel.settimeout(SILENCE_S)
                channel.set_combine_stderr(True)
                channel.exec_command(shlex.join(command))
                channel.sendall(f"{self._roster.named_public_key()}\n".encode())
                channel.shutdown_write()
                words = channel.makefile("rb").read(4000).decode(errors="replace")
                channel.status_event.wait(SILENCE_S)
            except LINK_ERRORS as error:
                raise UnlensError("The connection broke while pairing.") from error
        if channel.exit_status:
            unfound = "Name its place on the device with --program." * (channel.exit_status == 127)
            raise LoginError(" ".join(words.split()).removeprefix("Error: "), unfound)
        self._remember(user)

    def _remember(self, user: str) -> None:
        log_in(self.address, self._host_key, user, [self._roster.key()]).close()
        self._roster.add(self.address.name, Device(user=user, host_key=self._host_key))
