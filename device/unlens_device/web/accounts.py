"""Passwords, API tokens and the setup code. Passwords and tokens are stored only as hashes."""

import hashlib
import secrets
import threading
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, StringConstraints
from werkzeug.security import check_password_hash, generate_password_hash

from unlens.errors import InputError, naming
from unlens.files import write_atomically
from unlens.formats import Record, Versioned, read_record
from unlens.yaml_file import read_text
from unlens_device.errors import NotFoundError
from unlens_device.setup_code import new_setup_code, same_code
from unlens_device.web.access import Role

OWNER = "admin"
SHORTEST_PASSWORD = 8
MOST_CREDENTIALS = 1000

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
RoleName = Literal["viewer", "operator", "admin"]


class Credential(Record):
    """A person's account or a program's token."""

    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    name: Name
    role: RoleName
    secret_hash: str
    created: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def rank(self) -> Role:
        return Role[self.role.upper()]

    def describe(self) -> dict[str, str]:
        return self.model_dump(mode="json", exclude={"secret_hash"})


class Secrets(Versioned):
    format: Literal["unlens.secrets"] = "unlens.secrets"
    session_key: str = Field(default_factory=secrets.token_hex)
    users: tuple[Credential, ...] = ()
    tokens: tuple[Credential, ...] = ()


class Accounts:
    def __init__(self, state: Path) -> None:
        self._path, self._code_path = state / "secrets.json", state / "setup-code"
        # Also lets only one password be hashed at a time: each takes 32 MB.
        self._lock = threading.RLock()
        self._read: tuple[object, Secrets] = None, Secrets()
        if not self._path.exists():
            self._save(Secrets())
        if not self.stored.users and not self.setup_code:
            write_atomically(self._code_path, f"{new_setup_code()}\n".encode(), mode=0o600)

    @property
    def stored(self) -> Secrets:
        """As on disk, since a camera and a rig's dashboard share one state folder by default."""
        with naming(self._path):
            facts = self._path.stat()
            version, read = (facts.st_ino, facts.st_mtime_ns, facts.st_size), self._read
            if read[0] != version:
                read = self._read = version, read_record(Secrets, self._path)
            return read[1]

    @property
    def setup_code(self) -> str:
        """Empty once used. Whoever can write the file can reset the owner's password with it."""
        with naming(self._code_path), suppress(FileNotFoundError):
            return read_text(self._code_path).strip()
        return ""

    def claim(self, code: str, password: str) -> Credential | None:
        """Spend the setup code on the owner's password. None means that the code is wrong."""
        with self._lock:
            if not same_code(code, self.setup_code):
                return None
            owner = self.set_user(OWNER, password, "admin")
            self._code_path.unlink()
            return owner

    def check_password(self, name: str, password: str) -> Credential | None:
        with self._lock:
            user = self._user_named(name)
            if user is None:
                generate_password_hash(password)  # as slow as for a name that exists
                return None
            return user if check_password_hash(user.secret_hash, _normal(password)) else None

    def set_user(self, name: str, password: str, role: RoleName) -> Credential:
        """Add an account or replace one. A new id ends the sessions of the one replaced."""
        if len(password) < SHORTEST_PASSWORD:
            raise InputError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
        with self._lock:
            hashed = generate_password_hash(_normal(password))
            user = Credential(name=name, role=role, secret_hash=hashed)
            replaced = self._user_named(name)
            self._set_users([*(kept for kept in self.stored.users if kept != replaced), user])
            return user

    def remove_user(self, user_id: str) -> None:
        with self._lock:
            self._set_users(_without(self.stored.users, user_id))

    def user(self, user_id: str) -> Credential | None:
        return next((user for user in self.stored.users if user.id == user_id), None)

    def issue_token(self, name: str, role: RoleName) -> tuple[Credential, str]:
        secret = f"unlens_{secrets.token_urlsafe(32)}"
        token = Credential(name=name, role=role, secret_hash=_digest(secret))
        with self._lock:
            self._save(self.stored.model_copy(update={"tokens": (*self.stored.tokens, token)}))
        return token, secret

    def revoke_token(self, token_id: str) -> None:
        with self._lock:
            kept = tuple(_without(self.stored.tokens, token_id))
            self._save(self.stored.model_copy(update={"tokens": kept}))

    def check_token(self, secret: str) -> Credential | None:
        digest = _digest(secret)
        tokens = self.stored.tokens
        return next((t for t in tokens if secrets.compare_digest(t.secret_hash, digest)), None)

    def _user_named(self, name: str) -> Credential | None:
        # Phones capitalise the first letter and add a space after it.
        wanted = _normal(name).strip().casefold()
        return next((u for u in self.stored.users if _normal(u.name).casefold() == wanted), None)

    def _set_users(self, users: list[Credential]) -> None:
        if not any(user.role == "admin" for user in users):
            raise InputError("That would leave nobody with the admin role.")
        self._save(self.stored.model_copy(update={"users": tuple(users)}))

    def _save(self, stored: Secrets) -> None:
        if len(stored.users) + len(stored.tokens) > MOST_CREDENTIALS:
            raise InputError(f"A device keeps at most {MOST_CREDENTIALS:,} accounts and tokens.")
        write_atomically(self._path, stored.model_dump_json(indent=2).encode(), mode=0o600)


def _without(credentials: tuple[Credential, ...], unwanted_id: str) -> list[Credential]:
    kept = [credential for credential in credentials if credential.id != unwanted_id]
    if len(kept) == len(credentials):
        raise NotFoundError("There is no such account or token.")
    return kept


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
