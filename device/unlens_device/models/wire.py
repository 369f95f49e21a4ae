"""How the parts of a push talk: lines of JSON. This loads quickly, since every SSH login does.

A request is `{"do": NAME, ...}`. Its answer is any number of notes, and then `{"result": ...}` or
`{"error": ..., "hint": ...}`.
"""

import base64
import json
from collections.abc import Callable
from typing import Any, Protocol

from unlens.errors import UnlensError
from unlens_device.errors import is_disk_full

MOST_BUNDLE_BYTES = 256 << 20
_MOST_LINE_BYTES = 2 * MOST_BUNDLE_BYTES

Message = dict[str, Any]
Say = Callable[[Message], None]


class Reader(Protocol):
    def readline(self, limit: int, /) -> bytes: ...


class HungUpError(UnlensError):
    """The other side went away in mid-conversation."""


def ignore(note: Message) -> None:
    pass


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def file_note(name: str, data: bytes) -> Message:
    return {"file": name, "data": base64.b64encode(data).decode()}


def file_in(note: Message) -> tuple[str, bytes]:
    return note["file"], base64.b64decode(note["data"])


def decode(line: bytes) -> Message | None:
    """None for anything else, such as a greeting from a login script."""
    try:
        message = json.loads(line)
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


def await_result(reader: Reader, on_note: Say, hung_up: str) -> Any:
    while line := reader.readline(_MOST_LINE_BYTES):
        match decode(line):
            case {"result": result}:
                return result
            case {"error": message, "hint": hint}:
                raise UnlensError(str(message), str(hint))
            case dict(note):
                on_note(note)
    raise HungUpError(hung_up)


def answer(say: Say, work: Callable[[], object]) -> None:
    try:
        say({"result": work()})
    except UnlensError as error:
        say({"error": error.message, "hint": error.hint})
    except OSError as error:
        if is_disk_full(error):
            say({"error": "The device's disk is full.", "hint": "Delete some of its shots."})
        else:
            say({"error": f"On the device: {error}.", "hint": ""})
