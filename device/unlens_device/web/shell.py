"""The frame around every page: navigation, sign-in and the guards. It needs no camera."""

import hashlib
import mimetypes
import secrets
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path

from flask import Blueprint, Flask, Response, abort, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from werkzeug.exceptions import HTTPException

from unlens.errors import InputError, UnlensError
from unlens_device.web import guards
from unlens_device.web import sign_in as sign_in_pages
from unlens_device.web.access import Policy, Role, is_loopback, requires
from unlens_device.web.accounts import Accounts
from unlens_device.web.context import Page, Shell, can, shell
from unlens_device.web.replies import explain
from unlens_device.web.tls import Certificate, own_names

__all__ = ["Page", "create_shell", "section"]

# Windows takes these from its registry, and a browser refuses a script that is called plain text.
for _suffix, _kind in {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}.items():
    mimetypes.add_type(_kind, _suffix)

public = Blueprint("public", __name__)


def section(name: str, module: str) -> Blueprint:
    """For pages whose `templates` and `static` folders lie beside `module`."""
    return Blueprint(name, module, "static", f"/static/{name}", "templates")


def create_shell(
    state: Path,
    blueprints: Iterable[Blueprint],
    pages: Iterable[Page],
    *,
    host: str = "127.0.0.1",
    sign_in: bool = True,
    kiosk: Callable[[], bool] = lambda: False,
    allowed_hosts: Iterable[str] = (),
) -> Flask:
    """`host` is the address that the server will listen on. Without `sign_in`, all are admins."""
    on_network = not is_loopback(host)
    if on_network and not sign_in:
        raise InputError(f"A server that listens on {host} needs a sign-in.")
    names = frozenset(name.lower() for name in [*own_names(), host, *allowed_hosts])
    accounts = Accounts(state) if sign_in else None

    app = Flask(__name__)
    app.secret_key = key = accounts.stored.session_key if accounts else secrets.token_hex()
    app.config.update(
        # Cookies ignore ports, so two servers on one machine need two names.
        SESSION_COOKIE_NAME=f"unlens-{hashlib.sha256(key.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=on_network,
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        WTF_CSRF_CHECK_DEFAULT=False,  # the guard calls it, once it knows who is asking
        WTF_CSRF_TIME_LIMIT=None,
    )
    CSRFProtect(app)
    app.extensions["unlens"] = Shell(
        state,
        Policy(on_network, sign_in, kiosk, names),
        list(pages),
        accounts,
        Certificate(state) if on_network else None,
    )
    app.before_request(guards.guard)
    app.after_request(guards.add_headers)
    for expected in UnlensError, OSError, HTTPException:
        app.register_error_handler(expected, explain)
    app.jinja_env.globals.update(Role=Role, can=can, shell=shell)

    for blueprint in public, *blueprints:
        app.register_blueprint(blueprint)
    if accounts:
        app.register_blueprint(sign_in_pages.routes)
        shell(app).pages.append(Page("Access", "sign_in.access", "access", Role.ADMIN))
    if not any(rule.rule == "/" for rule in app.url_map.iter_rules()):
        app.add_url_rule("/", view_func=first_page)
    return app


@requires(Role.ANYONE)
def first_page() -> ResponseReturnValue:
    return redirect(url_for(shell().pages[0].endpoint))


@public.get("/healthz")
@requires(Role.ANYONE)
def health() -> dict[str, bool]:
    return {"ok": True}


@public.get("/certificate.pem")
@requires(Role.ANYONE)
def certificate() -> Response:
    found = shell().certificate or abort(404, "On loopback there is no certificate.")
    return Response(found.pem, mimetype="application/x-pem-file")
