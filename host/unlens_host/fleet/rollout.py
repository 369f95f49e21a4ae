"""Doing one thing on many devices at once, within one time limit."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from unlens.errors import UnlensError
from unlens_device.models.cli import describe_switch
from unlens_host.fleet.link import Link
from unlens_host.fleet.roster import Roster
from unlens_host.fleet.ssh import UnreachableError

State = Literal["waiting", "done", "failed", "unreachable", "skipped"]


@dataclass
class Errand:
    """One device's part. It may be read at any time, to show progress."""

    host: str
    state: State = "waiting"
    step: str = "Connecting"
    sent: float = 0
    message: str = ""
    result: Any = None
    link: Link | None = None
    greeted: threading.Event = field(default_factory=threading.Event)
    cleared: threading.Event = field(default_factory=threading.Event)

    def end(self, state: State, message: str) -> None:
        """The first end counts: a link that we close is not a link that broke."""
        if self.state == "waiting":
            self.message, self.state = message, state
        self.greeted.set()
        self.cleared.set()

    def describe(self) -> dict[str, Any]:
        model = self.result.get("model") if self.result else None
        return {"host": self.host, "state": self.state, "message": self.message, "model": model}


Work = Callable[[Link, Errand], str]


class Rollout:
    def __init__(self, hosts: Iterable[str], roster: Roster) -> None:
        names = []
        for host in hosts:
            with suppress(UnlensError):  # its own errand will say so
                host = roster.find(host)[0]
            names.append(host)
        self.errands, self._roster = [Errand(name) for name in dict.fromkeys(names)], roster

    def push(self, bundle: bytes, force: bool, timeout_s: float, tick: Callable[[], None]) -> None:
        def install(link: Link, errand: Errand) -> str:
            errand.result = link.install(
                bundle,
                force,
                lambda done, total: setattr(errand, "sent", done / total),
                lambda step: setattr(errand, "step", step),
            )
            return describe_switch(errand.result)

        self.run(install, timeout_s, tick, one_first=True)

    def roll_back(self, to: str | None, timeout_s: float, tick: Callable[[], None]) -> None:
        def go_back(link: Link, errand: Errand) -> str:
            errand.step = "Switching"
            errand.result = link.ask({"do": "rollback", "to": to})
            return describe_switch(errand.result)

        self.run(go_back, timeout_s, tick)

    def run(
        self, work: Work, timeout_s: float, tick: Callable[[], None], *, one_first: bool = False
    ) -> None:
        """`tick` is called often, and stops everything by raising."""
        deadline_s, unfinished = time.monotonic() + timeout_s, "It was stopped."
        for errand in self.errands:
            threading.Thread(target=self._run_one, args=[errand, work], daemon=True).start()
        try:
            while any(errand.state == "waiting" for errand in self.errands):
                if time.monotonic() > deadline_s:
                    unfinished = f"It had not finished after {timeout_s:g} s."
                    break
                self._clear(one_first)
                tick()
                time.sleep(0.02)
        finally:
            for errand in self.errands:
                maybe = " The device may still switch." * (errand.step in ("Checking", "Switching"))
                errand.end("failed" if errand.link else "unreachable", unfinished + maybe)
                if errand.link:
                    errand.link.close()

    def _clear(self, one_first: bool) -> None:
        """The first device that can be reached goes ahead. The others wait for how it fares."""
        first = next((e for e in self.errands if e.link or not e.greeted.is_set()), None)
        for errand in self.errands:
            if not one_first or first is None or errand is first or first.state == "done":
                errand.cleared.set()
            elif first.state == "failed" and errand.link:
                errand.end("skipped", f"Not tried, since it failed on {first.host}.")

    def _run_one(self, errand: Errand, work: Work) -> None:
        try:
            with Link.to(errand.host, self._roster) as errand.link:
                errand.step = "Waiting"
                errand.greeted.set()
                errand.cleared.wait()
                if errand.state == "waiting":
                    errand.end("done", work(errand.link, errand))
        except (UnlensError, OSError) as error:
            errand.end(
                "unreachable" if isinstance(error, UnreachableError) else "failed", str(error)
            )
        finally:
            errand.end("failed", "The device gave an answer that this unlens does not understand.")
