"""The checks that every request passes, in order, before its route runs."""

import ipaddress
from urllib.parse import urlsplit

from flask import Response, abort, current_app, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from unlens_device.web.access import Role, open_upload_bytes, required_role
from unlens_device.web.context import shell

MOST_UPLOAD_BYTES = 64 * 2**20
MOST_JSON_BYTES = 2**20
MOST_ANONYMOUS_BYTES = 16 * 2**10

_READS = ("GET", "HEAD", "OPTIONS")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard() -> ResponseReturnValue | None:
    in_clear = shell().policy.on_network and not request.is_secure
    _identify(in_clear)
    _limit_size()
    _check_host()
    if request.endpoint is None:
        return None  # Flask answers 404 or 405
    needed = _needed_role(request.endpoint)
    private = g.role < needed or request.blueprint == "sign_in" or request.authorization
    if in_clear and private:
        return _send_to_tls()
    if g.role < needed:
        return _refuse(needed)
    if request.method not in _READS and not g.by_token:
        _check_same_site()
    return None


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def wants_json() -> bool:
    return request.path.startswith("/api/") or request.is_json


def _identify(in_clear: bool) -> None:
    accounts, authorization = shell().accounts, request.authorization
    g.user, g.by_token = None, False
    if accounts and not in_clear:
        if authorization and authorization.type == "bearer":
            g.user = accounts.check_token(authorization.token or "")
            g.by_token = g.user is not None
        elif user_id := session.get("user"):
            g.user = accounts.user(user_id)
    g.role = g.user.rank if g.user else shell().policy.anonymous_role


def _limit_size() -> None:
    if limit := _open_upload_bytes():
        refusal = f"An upload may have at most {limit >> 20} MB."
    elif g.role < Role.VIEWER:
        limit, refusal = MOST_ANONYMOUS_BYTES, "Sign in before you upload a file."
    elif request.mimetype == "multipart/form-data":
        limit, refusal = (
            MOST_UPLOAD_BYTES,
            f"An upload may have at most {MOST_UPLOAD_BYTES >> 20} MB.",
        )
    else:
        limit, refusal = MOST_JSON_BYTES, "A request may have at most 1 MB. Send a file as a form."
    request.max_content_length = limit
    # Before any other refusal: only after a 413 does the server not read the rest of the body.
    if (request.content_length or 0) > limit:
        abort(413, refusal)


def _open_upload_bytes() -> int | None:
    return open_upload_bytes(current_app.view_functions.get(request.endpoint or ""))


def _check_host() -> None:
    """Against DNS rebinding, in which a stranger's domain is pointed at this device."""
    name = ""
    try:
        name = (urlsplit(f"//{request.host}").hostname or "").rstrip(".")
        if name not in shell().policy.host_names:
            ipaddress.ip_address(name)
    except ValueError:
        abort(400, f"This device is not known as {name!r}. Use its IP address, or --allow-host.")


def _needed_role(endpoint: str) -> Role:
    if endpoint.rpartition(".")[2] == "static":
        return Role.ANYONE
    role = required_role(current_app.view_functions[endpoint])
    if role is None:
        abort(403, "This route declares no role, so nobody may use it.")
    return role


def _send_to_tls() -> ResponseReturnValue:
    address = urlsplit(request.url)._replace(scheme="https")
    if shell().tls_port:
        address = address._replace(netloc=address.netloc.removesuffix(f":{address.port}"))
    # A redirect would let a program go on sending its secrets in clear without anyone noticing.
    if request.method not in _READS or request.authorization or wants_json():
        abort(403, f"Use https://{address.netloc}: this needs an encrypted connection.")
    return redirect(address.geturl())


def _refuse(needed: Role) -> ResponseReturnValue:
    if g.user:
        abort(403, f"This needs the {needed.name.lower()} role.")
    if wants_json() or request.method not in _READS:
        abort(401, "Sign in, or send a valid API token.")
    return redirect(url_for("sign_in.sign_in", next=request.path))


def _check_same_site() -> None:
    if request.origin not in (None, f"{request.scheme}://{request.host}"):
        abort(403, "Another site's page may not change this device.")
    if current_app.config["WTF_CSRF_ENABLED"] and not _open_upload_bytes():
        current_app.extensions["csrf"].protect()
