"""Who gets in, and what a browser on another site can and cannot do."""

import re
import stat
from pathlib import Path

import pytest

from tests.device.rigs import PASSWORD, csrf_token
from unlens.errors import InputError
from unlens_device.appliance import Appliance
from unlens_device.equipment import Given
from unlens_device.web.access import Role, required_role
from unlens_device.web.app import create_app
from unlens_device.web.context import shell

SITE = "https://192.168.1.20:8000"
PLAIN = SITE.replace("https", "http")


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    from werkzeug.security import generate_password_hash

    monkeypatch.setattr(
        "unlens_device.web.accounts.generate_password_hash",
        lambda password: generate_password_hash(password, "pbkdf2:sha256:10"),
    )


@pytest.fixture
def app(tmp_path):
    """Set for a network, with its camera never started. The test client opens no socket."""
    return create_app(Appliance(tmp_path, Given()), host="0.0.0.0")


class Browser:
    def __init__(self, app, site=SITE):
        self.client, self.site = app.test_client(), site

    def open(self, method, path, headers=(), **options):
        headers = {"Referer": self.site, **dict(headers)}
        return self.client.open(path, method=method, base_url=self.site, headers=headers, **options)

    def submit(self, path, **fields):
        token = csrf_token(self.open("GET", path).text)
        return self.open("POST", path, data={"csrf_token": token, **fields})

    def write(self, method, path, json=None, **headers):
        token = csrf_token(self.open("GET", "/gallery").text)
        return self.open(method, path, json=json, headers={"X-CSRFToken": token, **headers})

    @property
    def signed_in(self):
        return self.open("GET", "/api/v1/settings").status_code == 200


def signed_in_as(app, role, name=None):
    accounts = shell(app).accounts
    if not accounts.stored.users:
        accounts.claim(accounts.setup_code, PASSWORD)
    accounts.set_user(name or role, PASSWORD, role)
    browser = Browser(app)
    browser.submit("/sign-in", name=name or role, password=PASSWORD)
    assert browser.signed_in
    return browser


def routes(app):
    """The method, an address and the role of every route."""
    for rule in app.url_map.iter_rules():
        if rule.endpoint != "static":
            path = re.sub(r"<any\('?([\w.]+).*?>", r"\1", rule.rule)
            path = re.sub(r"<.*?>", "0", path)
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                yield method, path, required_role(app.view_functions[rule.endpoint])


def test_every_route_declares_a_role_and_one_that_does_not_is_refused(app):
    assert [path for _, path, role in routes(app) if role is None] == []
    app.add_url_rule("/forgotten", view_func=lambda: "secret")
    assert signed_in_as(app, "admin").open("GET", "/forgotten").status_code == 403


def test_only_the_way_in_is_open_to_strangers(app):
    ways_in = {
        "/welcome",
        "/sign-in",
        "/sign-out",
        "/healthz",
        "/certificate.pem",
        "/booth",
        "/api/v1/booth",
    }
    assert {path for _, path, role in routes(app) if role is Role.ANYONE} == ways_in
    for method, path, role in routes(app):
        if role > Role.ANYONE:
            reply = Browser(app).open(method, path)
            assert reply.status_code == 401 or reply.location.startswith("/sign-in"), path


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_no_role_reaches_above_itself(app, role):
    browser = signed_in_as(app, role)
    for method, path, needed in routes(app):
        if needed > Role[role.upper()]:
            assert browser.write(method, path).status_code == 403, path
    assert browser.write("PATCH", "/api/v1/settings", {"kiosk": True}).status_code == 403


def test_viewers_and_visitors_can_change_nothing(app):
    writes = {role for method, path, role in routes(app) if method != "GET" and "/api/" in path}
    assert min(writes) == Role.OPERATOR


def test_a_visitor_to_a_booth_watches_in_clear_and_leaves_no_trace(app):
    visitor = Browser(app, PLAIN)
    assert visitor.open("GET", "/api/v1/status").status_code == 403
    app.extensions["appliance"].change_settings({"kiosk": True})
    assert visitor.open("GET", "/").location == "/booth"
    for path in "/booth", "/api/v1/status", "/api/v1/booth":
        reply = visitor.open("GET", path)
        assert (reply.status_code, reply.headers.get("Set-Cookie")) == (200, None)
    assert reply.json["url"] == PLAIN
    assert "camera" not in visitor.open("GET", "/api/v1/status").json
    assert visitor.open("GET", "/api/v1/shots").status_code == 403


def test_on_loopback_a_script_may_watch_but_not_change(tmp_path):
    client = create_app(Appliance(tmp_path, Given())).test_client()
    assert client.get("/api/v1/status").status_code == 200
    assert client.get("/api/v1/shots").status_code == 401
    assert client.patch("/api/v1/settings", json={}).status_code == 401


def test_no_sign_in_is_refused_on_a_network(tmp_path):
    with pytest.raises(InputError, match="needs a sign-in"):
        create_app(Appliance(tmp_path, Given()), host="0.0.0.0", sign_in=False)


def test_the_setup_code_works_once_however_it_is_typed(app, tmp_path):
    code, browser = (tmp_path / "setup-code").read_text().strip(), Browser(app)
    assert browser.submit("/welcome", code="AAAA-AAAA-AAAA", password=PASSWORD).status_code == 401
    assert browser.submit("/welcome", code=code, password="short").status_code == 400
    browser.submit("/welcome", code=f" {code.lower().replace('-', ' ')}", password=PASSWORD)
    assert browser.signed_in
    assert Browser(app).open("GET", "/welcome").location == "/sign-in"
    assert shell(app).accounts.claim(code, "another password") is None
    assert shell(app).accounts.claim("", "another password") is None


def test_a_new_setup_code_resets_a_forgotten_password(app, tmp_path):
    old = signed_in_as(app, "admin")
    (tmp_path / "setup-code").write_bytes(b"\xef\xbb\xbfK7QM-2XHD\r\n")
    new = Browser(app)
    new.submit("/welcome", code="k7qm2xhd", password="another password")
    assert (old.signed_in, new.signed_in) == (False, True)


def test_secrets_are_private_and_hashed(app, tmp_path):
    assert stat.S_IMODE((tmp_path / "setup-code").stat().st_mode) == 0o600
    token = (
        signed_in_as(app, "admin").write("POST", "/api/v1/tokens", {"name": "rig"}).json["token"]
    )
    for name in "secrets.json", "tls.pem":
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    stored = (tmp_path / "secrets.json").read_text()
    assert PASSWORD not in stored and token not in stored


def test_guessing_is_slowed_without_locking_out_another_address(app):
    signed_in_as(app, "admin")
    guesser, owner = Browser(app), Browser(app)
    guesses = [guesser.submit("/sign-in", name="admin", password=f"guess {n}") for n in range(6)]
    assert [reply.status_code for reply in guesses] == [401] * 5 + [429]
    assert guesser.submit("/sign-in", name="admin", password=PASSWORD).status_code == 429
    owner.client.environ_base["REMOTE_ADDR"] = "127.0.0.2"
    owner.submit("/sign-in", name="Admin ", password=PASSWORD)
    assert owner.signed_in


def test_guessing_the_setup_code_is_slowed(app):
    replies = [Browser(app).submit("/welcome", code="x", password=PASSWORD) for _ in range(6)]
    assert replies[-1].status_code == 429


def test_a_write_needs_the_csrf_token_and_the_same_origin(app):
    browser, path, change = signed_in_as(app, "admin"), "/api/v1/settings", {"mirror": True}
    assert browser.open("PATCH", path, json=change).status_code == 403
    assert (
        browser.open("PATCH", path, {"Authorization": "Bearer x"}, json=change).status_code == 401
    )
    for origin in "https://elsewhere.example", "null", SITE.replace("8000", "9000"):
        assert browser.write("PATCH", path, change, Origin=origin).status_code == 403
    assert browser.write("PATCH", path, change, Origin=SITE).json["mirror"]


def test_the_demo_too_refuses_a_write_from_another_site(tmp_path):
    client = create_app(Appliance(tmp_path, Given()), sign_in=False).test_client()
    assert client.patch("/api/v1/settings", json={"mirror": True}).status_code == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1", 200),
        ("[::1]:8000", 200),
        ("LOCALHOST:8000", 200),
        ("camera.lab.example", 200),
        ("elsewhere.example", 400),
        ("127.0.0.1.elsewhere.example", 400),
        ("localhost@elsewhere.example", 400),
    ],
)
def test_the_host_header_must_name_this_device(tmp_path, host, status):
    app = create_app(Appliance(tmp_path, Given()), allowed_hosts=["Camera.lab.example"])
    assert app.test_client().get("/healthz", headers={"Host": host}).status_code == status


def test_no_password_cookie_or_token_is_taken_in_clear(app):
    admin, plain = signed_in_as(app, "admin"), Browser(app, PLAIN)
    cookie = admin.client.get_cookie(app.config["SESSION_COOKIE_NAME"], "192.168.1.20")
    assert (cookie.secure, cookie.http_only, cookie.same_site) == (True, True, "Lax")
    for path in "/", "/sign-in", "/welcome", "/gallery":
        assert plain.open("GET", path).location == SITE + path
    form = {"name": "admin", "password": PASSWORD}
    assert plain.open("POST", "/sign-in", data=form).status_code == 403
    token = admin.write("POST", "/api/v1/tokens", {"name": "rig"}).json["token"]
    refused = plain.open("GET", "/api/v1/settings", {"Authorization": f"Bearer {token}"})
    assert "encrypted" in refused.json["error"]


def test_a_token_has_its_role_until_it_is_revoked(app):
    admin, program = signed_in_as(app, "admin"), Browser(app)
    made = admin.write("POST", "/api/v1/tokens", {"name": "rig"}).json
    bearer = {"Authorization": f"Bearer {made['token']}"}
    assert program.open("PATCH", "/api/v1/settings", bearer, json={"mirror": True}).json["mirror"]
    assert program.open("GET", "/api/v1/tokens", bearer).status_code == 403
    admin.write("DELETE", f"/api/v1/tokens/{made['id']}")
    assert program.open("GET", "/api/v1/settings", bearer).status_code == 401


def test_removing_an_account_signs_it_out_but_the_last_admin_stays(app):
    admin, viewer = signed_in_as(app, "admin"), signed_in_as(app, "viewer")
    ids = {user["name"]: user["id"] for user in admin.open("GET", "/api/v1/users").json}
    assert admin.write("DELETE", f"/api/v1/users/{ids['viewer']}").status_code == 204
    assert admin.write("DELETE", f"/api/v1/users/{ids['admin']}").status_code == 400
    admin.write(
        "POST", "/api/v1/users", {"name": "admin", "role": "admin", "password": "a new one"}
    )
    assert (admin.signed_in, viewer.signed_in) == (True, False)
    admin.write("POST", "/sign-out")
    assert not admin.signed_in


@pytest.mark.parametrize(
    ("wanted", "given"),
    [("/gallery", "/gallery"), ("//elsewhere.example", "/"), ("/\\elsewhere.example", "/")],
)
def test_sign_in_leads_only_to_this_device(app, wanted, given):
    signed_in_as(app, "admin")
    reply = Browser(app).submit(f"/sign-in?next={wanted}", name="admin", password=PASSWORD)
    assert reply.location == given


def test_a_name_stays_text_in_a_page(app):
    page = signed_in_as(app, "viewer", "<img src=x>").open("GET", "/gallery")
    assert "&lt;img src=x&gt;" in page.text
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_a_large_body_is_refused_unread(app):
    for browser, size in (Browser(app), 10**5), (signed_in_as(app, "admin"), 10**8):
        claimed = {"CONTENT_LENGTH": str(size)}
        reply = browser.open("POST", "/api/v1/simulator/photo", environ_overrides=claimed)
        assert reply.status_code == 413


def test_the_manual_lists_every_api_route_with_its_role(app):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    rows = re.findall(r"^\| `(\w+) (\S+?)(?:\?\S+)?` \| (\w+) \|", manual, re.MULTILINE)
    listed = {(method, re.sub("ID|N$", "0", path), role) for method, path, role in rows}
    served = {
        (method, path.removeprefix("/api/v1"), role.name.lower())
        for method, path, role in routes(app)
        if path.startswith("/api/")
    }
    assert served <= listed


def test_two_servers_on_one_state_folder_share_their_accounts(app, tmp_path):
    """As a camera and a rig's dashboard do by default."""
    other = create_app(Appliance(tmp_path, Given()), host="0.0.0.0")
    signed_in_as(app, "viewer")
    token, secret = shell(app).accounts.issue_token("rig", "operator")
    assert shell(other).accounts.check_token(secret)
    shell(other).accounts.revoke_token(token.id)
    shell(app).accounts.issue_token("another", "viewer")
    assert not shell(app).accounts.check_token(secret)
    assert Browser(other).submit("/sign-in", name="viewer", password=PASSWORD).status_code == 302


def test_a_setup_code_may_be_written_by_powershell(app, tmp_path):
    (tmp_path / "setup-code").write_bytes("my own code\r\n".encode("utf-16"))
    assert shell(app).accounts.claim("My own code", PASSWORD)


@pytest.mark.parametrize(
    ("body", "status"), [(b"[" * 10**5, 400), (b" " * (2**20 + 1), 413)], ids=["deep", "long"]
)
def test_json_past_its_limits_is_refused(app, body, status):
    headers = {"Authorization": f"Bearer {shell(app).accounts.issue_token('a', 'admin')[1]}"}
    for method, path in ("PATCH", "settings"), ("POST", "users"):
        assert (
            Browser(app).open(method, f"/api/v1/{path}", headers, data=body).status_code == status
        )
