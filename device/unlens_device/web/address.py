"""The address at which a visitor's phone reaches this device."""

from functools import lru_cache
from ipaddress import IPv4Address
from urllib.parse import urlsplit

import ifaddr
import segno
from flask import request

from unlens_device.web.access import is_loopback
from unlens_device.web.context import shell
from unlens_device.web.tls import own_names

_HOTSPOT = IPv4Address("10.42.0.1")
"""NetworkManager gives this to a machine that shares its Wi-Fi, which is where visitors are."""


def visitor_url() -> str | None:
    """None if no other machine can connect. It is plain HTTP, so that phones show no warning."""
    if not shell().policy.on_network:
        return None
    asked = urlsplit(request.host_url)
    host = asked.hostname or "localhost"
    # The device's own screen asks through loopback, and not every phone can find a .local name.
    if is_loopback(host) or host in own_names():
        host = _own_address() or own_names()[0]
    port = f":{asked.port}" if asked.port else ""
    return f"http://{f'[{host}]' if ':' in host else host}{port}"


def _own_address() -> str | None:
    adapters = ifaddr.get_adapters()
    found = [IPv4Address(each.ip) for adapter in adapters for each in adapter.ips if each.is_IPv4]
    reachable = [ip for ip in found if not (ip.is_loopback or ip.is_link_local)]
    return str(_HOTSPOT if _HOTSPOT in reachable else reachable[0]) if reachable else None


@lru_cache(maxsize=8)
def qr_code(url: str) -> str:
    """As a data URI. Drawing one takes longer than reconstructing a frame."""
    return segno.make_qr(url).svg_data_uri(border=2, light="#fff", omitsize=True)
