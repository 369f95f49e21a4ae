"""The one-time code that proves who owns a new device. The installer imports this too."""

import secrets

_UNMISTAKABLE = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


def new_setup_code() -> str:
    return "-".join("".join(secrets.choice(_UNMISTAKABLE) for _ in range(4)) for _ in range(3))


def letters_of(code: str) -> bytes:
    """What counts of a typed code: not its case, spaces or dashes."""
    return "".join(filter(str.isalnum, code)).upper().encode()


def same_code(typed: str, issued: str) -> bool:
    """An empty code matches nothing."""
    return bool(letters := letters_of(issued)) and secrets.compare_digest(
        letters_of(typed), letters
    )
