"""How each device is doing."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from unlens.errors import UnlensError
from unlens_host.fleet.address import resolve
from unlens_host.fleet.link import Link
from unlens_host.fleet.rollout import Errand, Rollout
from unlens_host.fleet.roster import Roster
from unlens_host.fleet.ssh import UnreachableError

Row = dict[str, Any]

_FACTS = "version", "camera", "model", "model_id", "fps"
_STATUS_S, _REFRESH_S, _RETRY_S, _WATCHED_S = 20, 1.0, 3.0, 10.0


def row(host: str, health: str, problem: str = "", status: Row | None = None) -> Row:
    facts = dict.fromkeys(_FACTS) | (status or {})
    return (
        facts
        | {"host": host, "paired": health != "not paired"}
        | {"health": health, "problem": problem}
    )


def _row_of_status(host: str, status: Row) -> Row:
    return row(host, "problem" if status["problem"] else "ok", status["problem"], status)


def survey(roster: Roster, timeout_s: float) -> list[Row]:
    def ask(link: Link, errand: Errand) -> str:
        errand.result = link.ask({"do": "status"})
        del errand.result["picture"]
        return ""

    rollout = Rollout(sorted(roster.devices()), roster)
    rollout.run(ask, timeout_s, lambda: None)
    return [
        _row_of_status(errand.host, errand.result)
        if errand.state == "done"
        else row(
            errand.host, "problem" if errand.state == "failed" else errand.state, errand.message
        )
        for errand in rollout.errands
    ]


def strangers(found: dict[str, list[str]], paired: Iterable[str]) -> list[Row]:
    """The announced devices that are not paired, under any name or address."""
    known = set()
    for name in paired:
        with suppress(UnlensError):
            known.add(resolve(name).host.lower())
    return [
        row(host, "not paired") | {"addresses": addresses}
        for host, addresses in found.items()
        if not known & {host.lower(), host.lower().removesuffix(".local"), *addresses}
    ]


class Watch:
    """Keeps a connection to each device for as long as someone looks at the fleet."""

    def __init__(self, roster: Roster) -> None:
        self._roster, self._looked_s = roster, 0.0
        self._rows: dict[str, Row] = {}
        self._lock = threading.Lock()

    def rows(self) -> list[Row]:
        hosts, self._looked_s = sorted(self._roster.devices()), time.monotonic()
        with self._lock:
            for host in set(hosts) - set(self._rows):
                self._rows[host] = row(host, "connecting")
                threading.Thread(target=self._follow, args=[host], daemon=True).start()
            return [self._rows[host] for host in hosts]

    def _is_wanted(self, host: str) -> bool:
        return time.monotonic() - self._looked_s < _WATCHED_S and host in self._roster.devices()

    def _follow(self, host: str) -> None:
        try:
            while self._is_wanted(host):
                try:
                    with Link.to(host, self._roster) as link:
                        while self._is_wanted(host):
                            status = link.ask(
                                {"do": "status", "picture": True}, silence_s=_STATUS_S
                            )
                            self._rows[host] = _row_of_status(host, status)
                            time.sleep(_REFRESH_S)
                except UnlensError as error:
                    health = "unreachable" if isinstance(error, UnreachableError) else "problem"
                    self._rows[host] = row(host, health, str(error))
                    time.sleep(_RETRY_S)
        finally:
            with self._lock:
                del self._rows[host]
