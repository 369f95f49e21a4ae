"""Reading requests and writing replies, the same way on every route."""

from base64 import b64encode
from typing import Any

from flask import Response, jsonify, make_response, render_template, request
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from unlens.arrays import Picture8
from unlens.errors import CameraError, InputError, UnlensError
from unlens.formats import RecordT, parse
from unlens.imaging.write import encode_jpeg
from unlens_device.errors import BusyError, NotFoundError, StorageError, is_disk_full
from unlens_device.jobs import Job
from unlens_device.web.guards import wants_json

Json = dict[str, Any]

_STATUSES = {NotFoundError: 404, BusyError: 409, CameraError: 503, StorageError: 507}


def body(kind: type[RecordT]) -> RecordT:
    """The request's JSON. An empty body stands for `{}`."""
    return parse(kind, request.get_data() or b"{}")


def image_reply(data: bytes, kind: str = "jpeg") -> Response:
    return Response(data, mimetype=f"image/{kind}")


def jpeg_address(picture: Picture8) -> str:
    return "data:image/jpeg;base64," + b64encode(encode_jpeg(picture, 95)).decode()


def accepted(job: Job) -> tuple[Json, int]:
    return job.describe(), 202


def explain(error: UnlensError | OSError | HTTPException) -> Response:
    """An expected failure, as JSON for programs and as a page for people."""
    hint = ""
    if isinstance(error, UnlensError):
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400)
        message, hint = error.message, error.hint
    elif isinstance(error, CSRFError):
        status, message = 403, "The request has no valid CSRF token."
        hint = "Reload the page. A program sends an API token instead."
    elif isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or error.name
    elif is_disk_full(error):
        status, message, hint = 507, "The disk is full.", "Delete some shots in the gallery."
    else:
        status = 404 if isinstance(error, FileNotFoundError) else 500
        message = f"{error.strerror or error}."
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
        raise InputError("Send the file as multipart form data, in a field named file.")
    return file.filename or "The upload", file.read()
