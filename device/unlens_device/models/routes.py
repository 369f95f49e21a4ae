"""The device's Models page, and its API."""

import shlex
from pathlib import Path

from flask import Blueprint, render_template, request

from unlens.errors import InputError, naming
from unlens.formats import Record
from unlens_device.models import intake
from unlens_device.models.gate import install_locally
from unlens_device.models.keys import CODE_LIFETIME_S, KeyRing, host_fingerprint
from unlens_device.models.service import running_model
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance
from unlens_device.web.context import can
from unlens_device.web.replies import Json, body, uploaded_file
from unlens_device.web.tls import own_names

routes = Blueprint("models", __name__, template_folder="templates")


class Rollback(Record):
    to: str | None = None


class Revocation(Record):
    fingerprint: str


def _key_ring() -> KeyRing:
    return KeyRing(appliance().state, appliance().state)


def _has_own_account() -> bool:
    """The installer makes one whose home is the state folder, so sshd looks for keys there."""
    return appliance().state.resolve() == Path.home().resolve()


@routes.get("/models")
@requires(Role.OPERATOR)
def page() -> str:
    return render_template(
        "models/page.html",
        fingerprint=host_fingerprint(),
        name=own_names()[0],
        has_own_account=_has_own_account(),
        state=shlex.quote(str(appliance().state.absolute())),
        minutes=CODE_LIFETIME_S // 60,
    )


@routes.get("/api/v1/models")
@requires(Role.OPERATOR)
def list_models() -> Json:
    device = appliance()
    return {
        "models": device.models.store.read().listing(),
        "running": running_model(device),
        "warning": str(device.models.warning() or ""),
        "keys": _key_ring().paired() if can(Role.ADMIN) else [],
    }


@routes.post("/api/v1/models")
@requires(Role.OPERATOR)
def upload() -> Json:
    name, data = uploaded_file()
    with naming(name):
        return dict(install_locally(appliance().state, data, force="force" in request.args))


@routes.post("/api/v1/models/rollback")
@requires(Role.OPERATOR)
def rollback() -> Json:
    return intake.rollback(appliance().state, body(Rollback).to)


@routes.post("/api/v1/pairing")
@requires(Role.ADMIN)
def invite() -> Json:
    if not _has_own_account():
        raise InputError(
            "Only an installed device gives pairing codes.", "Pair with your own SSH login."
        )
    return {"code": _key_ring().invite()}


@routes.delete("/api/v1/pairing")
@requires(Role.ADMIN)
def revoke() -> Json:
    _key_ring().revoke(body(Revocation).fingerprint)
    return {}
