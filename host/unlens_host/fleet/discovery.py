"""Devices that announce themselves by mDNS. Anyone can, so nothing heard here is trusted."""

import re
import time
from collections.abc import Sequence

from zeroconf import InterfaceChoice, ServiceBrowser, Zeroconf

from unlens.errors import UnlensError

SERVICE = "_unlens._tcp.local."
LISTEN_S = 1.5


def announced(interfaces: Sequence[str] = (), listen_s: float = LISTEN_S) -> dict[str, list[str]]:
    """Each device's addresses, by its host name. `interfaces` are addresses of this computer."""
    names: set[str] = set()
    try:
        mdns = Zeroconf(interfaces=list(interfaces) or InterfaceChoice.All)
    except (OSError, RuntimeError, ValueError) as error:
        raise UnlensError(f"Cannot search the network ({error}).") from error
    with mdns:
        ServiceBrowser(mdns, SERVICE, handlers=[lambda name, **_: names.add(name)])
        time.sleep(listen_s)
        services = [mdns.get_service_info(SERVICE, name, timeout=500) for name in sorted(names)]
    found = {(s.server or "").rstrip("."): s.parsed_addresses() for s in services if s}
    return {host: ips for host, ips in found.items() if re.fullmatch(r"\w[\w.-]*", host, re.ASCII)}
