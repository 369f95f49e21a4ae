"""Tells systemd that the service is up and still turning. Outside systemd, does nothing."""

import math
import os
import socket
import sys
import time
from contextlib import suppress

_PING_INTERVAL_S = 1.0
_last_ping = (-math.inf, 0)


def ready() -> None:
    """Call once the server listens."""
    _notify("READY=1")


def alive(busy_s: float = 0.0) -> None:
    """Call on every turn of the capture loop. `busy_s` lengthens the next deadline."""
    global _last_ping
    if not (limit_us := os.environ.get("WATCHDOG_USEC")):
        return
    now, deadline_us = time.monotonic(), int(limit_us) + math.ceil(busy_s) * 1_000_000
    if now - _last_ping[0] >= _PING_INTERVAL_S or deadline_us != _last_ping[1]:
        _last_ping = now, deadline_us
        _notify(f"WATCHDOG_USEC={deadline_us}\nWATCHDOG=1")


def _notify(message: str) -> None:
    if sys.platform == "win32" or not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    if address.startswith("@"):  # an abstract socket
        address = "\0" + address[1:]
    # A busy systemd must never hold up the camera; the next ping follows in a second.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
        channel.settimeout(1)
        channel.sendto(message.encode(), address)
