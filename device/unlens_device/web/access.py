"""Who may do what. A route that declares no role is refused to everyone."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

ViewT = TypeVar("ViewT", bound=Callable[..., object])


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    ANYONE = 0
    VISITOR = 1
    """Watches the live picture without signing in: at a booth, or on loopback."""
    VIEWER = 2
    OPERATOR = 3
    ADMIN = 4


def requires(role: Role) -> Callable[[ViewT], ViewT]:
    def declare(view: ViewT) -> ViewT:
        view.required_role = role  # type: ignore[attr-defined]
        return view

    return declare


def required_role(view: object) -> Role | None:
    return getattr(view, "required_role", None)


def open_upload(most_bytes: int) -> Callable[[ViewT], ViewT]:
    """For a route that takes a file from strangers. They have no cookie, and so no CSRF token:
    its address must hold a secret instead."""

    def declare(view: ViewT) -> ViewT:
        view.open_upload_bytes = most_bytes  # type: ignore[attr-defined]
        return view

    return declare


def open_upload_bytes(view: object) -> int | None:
    return getattr(view, "open_upload_bytes", None)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Policy:
    on_network: bool
    """Other machines can connect, so passwords and all behind them need TLS."""
    sign_in: bool
    kiosk: Callable[[], bool]
    host_names: frozenset[str]

    @property
    def anonymous_role(self) -> Role:
        if not self.sign_in:
            return Role.ADMIN
        return Role.VISITOR if self.kiosk() or not self.on_network else Role.ANYONE
