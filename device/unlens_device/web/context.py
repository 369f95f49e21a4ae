"""What the shell knows, for the routes that run inside it."""

from dataclasses import dataclass, field
from pathlib import Path

from flask import Flask, current_app, g

from unlens_device.web.access import Policy, Role
from unlens_device.web.accounts import Accounts
from unlens_device.web.crowd import Crowd
from unlens_device.web.throttle import Throttle
from unlens_device.web.tls import Certificate


@dataclass(frozen=True)
class Page:
    """An entry in the navigation bar, shown to those who have its role."""

    label: str
    endpoint: str
    icon: str
    role: Role = Role.VIEWER


@dataclass
class Shell:
    state: Path
    policy: Policy
    pages: list[Page]
    accounts: Accounts | None
    certificate: Certificate | None
    throttle: Throttle = field(default_factory=lambda: Throttle("Too many attempts.", 5, 30))
    crowd: Crowd = field(default_factory=Crowd)
    tls_port: int | None = None
    """Set when TLS has a port of its own."""


def shell(app: Flask = current_app) -> Shell:
    found: Shell = app.extensions["unlens"]
    return found


def can(role: Role) -> bool:
    """Whether whoever made the present request has this role."""
    return bool(g.get("role", Role.ANYONE) >= role)
