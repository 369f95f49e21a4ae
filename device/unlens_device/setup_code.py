"""The one-time code that proves who owns a new device. The installer imports this too."""

import secrets

_UNMISTAKABLE = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


def new_setup_code() -> str:
    return "-".join("".join(secrets.choice(_UNMISTAKABLE) for _ in range(4)) for _ in range(3))


def same_code(typed: str, issued: str) -> bool:
    """Compare two codes, whatever their case, spaces and dashes. An empty code matches nothing."""
    first, second = ("".join(filter(str.isalnum, code)).upper() for code in (typed, issued))
    return bool(second) and secrets.compare_digest(first.encode(), second.encode())
