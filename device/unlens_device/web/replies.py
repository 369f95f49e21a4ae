"""Reading requests and writing replies, the same way on every route."""

import errno
from collections.abc import Callable
from typing import TypeVar

from flask import Response, g, jsonify, make_response, render_template, request
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from unlens.errors import CameraError, InputError, UnlensError
from unlens.formats import RecordT, parse
from unlens_device.errors import BusyError, NotFoundError, StorageError
from unlens_device.latest import Latest
from unlens_device.web.access import is_loopback
from unlens_device.web.context import shell
from unlens_device.web.guards import wants_json

T = TypeVar("T")

LONGEST_POLL_S = 1.0
_STATUSES = {NotFoundError: 404, BusyError: 409, CameraError: 503, StorageError: 507}


def body(kind: type[RecordT]) -> RecordT:
    """The request's JSON. An empty body stands for `{}`."""
    return parse(kind, request.get_data() or b"{}")


def image_reply(data: bytes, kind: str = "jpeg") -> Response:
    return Response(data, mimetype=f"image/{kind}")


def long_poll(
    latest: Latest[T],
    encode: Callable[[T], bytes],
    headers: Callable[[T], dict[str, str]] = lambda value: {},
) -> Response:
    """Answer `?after=N` with the newest JPEG numbered above N, or with 204 if none comes soon."""
    try:
        after = max(int(request.args.get("after", 0)), 0)
    except ValueError:
        raise InputError("after: it must be a whole number.") from None
    own_screen = shell().policy.on_network and is_loopback(request.remote_addr or "")
    with shell().crowd.turn("staff" if own_screen or g.user else "audience") as admitted:
        found = latest.wait(after, LONGEST_POLL_S) if admitted else None
    if found is None:
        retry = {} if admitted else {"Retry-After": "1"}
        return Response(status=204, headers={"X-Frame": str(latest.number), **retry})
    number, value = found
    response = image_reply(encode(value))
    response.headers.update({"X-Frame": str(number), **headers(value)})
    return response


def explain(error: UnlensError | OSError | HTTPException) -> Response:
    """An expected failure, as JSON for programs and as a page for people."""
    hint = ""
    if isinstance(error, UnlensError):
        status, message, hint = _STATUSES.get(type(error), 400), error.message, error.hint
    elif isinstance(error, CSRFError):
        status, message = 403, "The request has no valid CSRF token."
        hint = "Reload the page. A program sends an API token instead."
    elif isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or error.name
    elif error.errno in (errno.ENOSPC, errno.EDQUOT):
        status, message, hint = 507, "The disk is full.", "Delete some shots in the gallery."
    else:
        status, message = 500, f"{error.strerror or error}."
    if wants_json():
        response = jsonify(error=message, hint=hint)
    else:
        response = make_response(render_template("error.html", message=message, hint=hint))
    response.status_code = status
    if isinstance(error, HTTPException):
        response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return response


def uploaded_file() -> tuple[str, bytes]:
    """The name and contents of the form's `file`."""
    if (file := request.files.get("file")) is None:
        raise InputError("Send the picture as multipart form data, in a field named file.")
    return file.filename or "The upload", file.read()
