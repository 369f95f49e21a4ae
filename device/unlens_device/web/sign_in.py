"""First set-up, signing in and out, and the page that manages accounts and tokens."""

import re

from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from unlens.errors import InputError
from unlens.formats import Record
from unlens_device.web.access import Role, requires
from unlens_device.web.accounts import OWNER, Accounts, Credential, Name, RoleName
from unlens_device.web.context import shell
from unlens_device.web.replies import Json, body

routes = Blueprint("sign_in", __name__)


class NewToken(Record):
    name: Name
    role: RoleName = "operator"


class NewUser(NewToken):
    password: str = Field(max_length=1000)


def _accounts() -> Accounts:
    accounts = shell().accounts
    assert accounts, "these routes are registered only with accounts"
    return accounts


def _begin_session(user: Credential) -> None:
    session.clear()
    session["user"], session.permanent = user.id, True


def _admit(user: Credential | None, page: str, refusal: str) -> ResponseReturnValue:
    if user is None:
        return render_template(page, error=refusal, owner=OWNER), 401
    shell().throttle.forgive(request.remote_addr or "")
    _begin_session(user)
    wanted = request.args.get("next", "")
    return redirect(wanted if re.fullmatch(r"(/[\w-]+)+", wanted) else "/")


@routes.route("/welcome", methods=["GET", "POST"])
@requires(Role.ANYONE)
def welcome() -> ResponseReturnValue:
    if not _accounts().setup_code:
        return redirect(url_for(".sign_in"))
    if request.method != "POST":
        return render_template("welcome.html", owner=OWNER)
    shell().throttle.attempt(request.remote_addr or "")
    try:
        owner = _accounts().claim(request.form["code"], request.form["password"])
    except InputError as error:
        return render_template("welcome.html", error=str(error), owner=OWNER), 400
    return _admit(owner, "welcome.html", "That is not this device's setup code.")


@routes.route("/sign-in", methods=["GET", "POST"])
@requires(Role.ANYONE)
def sign_in() -> ResponseReturnValue:
    if not _accounts().stored.users:
        return redirect(url_for(".welcome", next=request.args.get("next")))
    if request.method != "POST":
        return render_template("sign_in.html", owner=OWNER, resetting=bool(_accounts().setup_code))
    shell().throttle.attempt(request.remote_addr or "")
    user = _accounts().check_password(request.form["name"], request.form["password"])
    return _admit(user, "sign_in.html", "The name or the password is wrong.")


@routes.post("/sign-out")
@requires(Role.ANYONE)
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect("/")


@routes.get("/access")
@requires(Role.ADMIN)
def access() -> str:
    return render_template("access.html", certificate=shell().certificate)


@routes.get("/api/v1/users")
@requires(Role.ADMIN)
def list_users() -> list[dict[str, str]]:
    return [user.describe() for user in _accounts().stored.users]


@routes.post("/api/v1/users")
@requires(Role.ADMIN)
def set_user() -> tuple[dict[str, str], int]:
    wanted = body(NewUser)
    user = _accounts().set_user(wanted.name, wanted.password, wanted.role)
    if not g.by_token and _accounts().user(g.user.id) is None:
        session["user"] = user.id  # whoever changes their own password stays signed in here
    return user.describe(), 201


@routes.delete("/api/v1/users/<user_id>")
@requires(Role.ADMIN)
def remove_user(user_id: str) -> tuple[str, int]:
    _accounts().remove_user(user_id)
    return "", 204


@routes.get("/api/v1/tokens")
@requires(Role.ADMIN)
def list_tokens() -> list[dict[str, str]]:
    return [token.describe() for token in _accounts().stored.tokens]


@routes.post("/api/v1/tokens")
@requires(Role.ADMIN)
def issue_token() -> tuple[Json, int]:
    wanted = body(NewToken)
    token, secret = _accounts().issue_token(wanted.name, wanted.role)
    return token.describe() | {"token": secret}, 201


@routes.delete("/api/v1/tokens/<token_id>")
@requires(Role.ADMIN)
def revoke_token(token_id: str) -> tuple[str, int]:
    _accounts().revoke_token(token_id)
    return "", 204
