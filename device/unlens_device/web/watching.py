"""Live pictures over HTTP: one for each request, or a few seconds of them."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import TypeVar

from flask import Response, g, request
from pydantic import BaseModel, Field

from unlens.formats import parse
from unlens_device.latest import Latest
from unlens_device.web.access import is_loopback
from unlens_device.web.context import shell

T = TypeVar("T")
Headers = dict[str, str]

LONGEST_POLL_S = 1.0


class Wanted(BaseModel):
    after: int = 0
    seconds: float = Field(default=0, ge=0, le=10)
    """A request costs ten times what one more picture does. It ends, to be checked again."""
    fps: float = Field(default=60, ge=1, le=1000)


def long_poll(
    latest: Latest[T],
    encode: Callable[[T], bytes],
    headers: Callable[[T], Headers] = lambda value: {},
) -> Response:
    """Answer `?after=N` with the newest JPEG numbered above N, or with 204 if none comes soon."""
    wanted, crowd = parse(Wanted, request.args.to_dict()), shell().crowd
    own_screen = shell().policy.on_network and is_loopback(request.remote_addr or "")
    lane = "staff" if own_screen or g.user else "audience"
    refusal: Headers = {}

    def pictures() -> Generator[tuple[Headers, bytes], None, None]:
        number, due_s = max(wanted.after, 0), time.monotonic()
        end_s, delivery = due_s + wanted.seconds, "several" if wanted.seconds else "single"
        with crowd.seat(lane) as admitted:
            if not admitted:
                refusal["Retry-After"] = "1"
            while admitted and due_s <= end_s:
                time.sleep(max(crowd.pause_s(lane, delivery), due_s - time.monotonic()))
                if (found := latest.wait(number, LONGEST_POLL_S)) is None:
                    return
                number, value = found
                due_s = max(due_s + 1 / wanted.fps, time.monotonic())
                yield {"X-Frame": str(number), **headers(value)}, encode(value)

    if (first := next(coming := pictures(), None)) is None:
        return Response(status=204, headers={"X-Frame": str(latest.number), **refusal})
    if not wanted.seconds:
        with closing(coming):
            return Response(first[1], headers=first[0], content_type="image/jpeg")
    parts = _multipart(chain([first], coming))
    response = Response(parts, content_type="multipart/mixed; boundary=unlens-picture")
    response.call_on_close(coming.close)
    return response


def _multipart(pictures: Iterator[tuple[Headers, bytes]]) -> Iterator[bytes]:
    for headers, jpeg in pictures:
        fields = {"Content-Type": "image/jpeg", "Content-Length": len(jpeg), **headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        yield f"\r\n--unlens-picture\r\n{lines}\r\n".encode() + jpeg
    yield b"\r\n--unlens-picture--\r\n"
