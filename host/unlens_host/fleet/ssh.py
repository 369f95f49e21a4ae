"""Opening an SSH connection to a host whose key is known, and logging in."""

import io
import logging
import socket
import subprocess
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from unlens.errors import UnlensError
from unlens_host.fleet.address import Address

# Every failure also arrives as an exception, so paramiko's tracebacks would only be noise.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)

LINK_ERRORS = paramiko.SSHException, OSError, EOFError
_GREETING_S = 15


class UnreachableError(UnlensError):
    """Nothing answers at the device's address."""


class LoginError(UnlensError):
    """The device accepts none of the keys offered."""


def private_text(key: Ed25519PrivateKey) -> str:
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
    return key.private_bytes(encoding, form, serialization.NoEncryption()).decode()


def as_login_key(key: Ed25519PrivateKey) -> paramiko.PKey:
    return paramiko.Ed25519Key.from_private_key(io.StringIO(private_text(key)))


def key_text(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"


def greet(address: Address) -> paramiko.Transport:
    """A connection on which nothing has been said yet. Its host key is still to be checked."""
    transport = None
    try:
        if command := address.proxy_command:
            transport = paramiko.Transport(_through(command))
        else:
            link = socket.create_connection((address.host, address.port), address.connect_s)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = paramiko.Transport(link)
        transport.banner_timeout = address.connect_s
        transport.start_client(timeout=address.connect_s + _GREETING_S)
        transport.get_remote_server_key()
    except LINK_ERRORS as error:
        if transport:
            transport.close()
        cause = "no SSH server answers" if transport else getattr(error, "strerror", None) or error
        raise UnreachableError(
            f"Cannot reach {address.host}, port {address.port}: {cause}.",
            hint="Check that the device is on, and has SSH switched on.",
        ) from error
    return transport


def _through(command: str | list[str]) -> socket.socket:
    """paramiko's own ProxyCommand spins once its process has ended, and fails on Windows."""
    ours, theirs = socket.socketpair()
    pipe = subprocess.PIPE
    proxy = subprocess.Popen(command, 0, shell=isinstance(command, str), stdin=pipe, stdout=pipe)
    to_proxy, from_proxy = proxy.stdin, proxy.stdout
    assert to_proxy and from_proxy

    def send() -> None:
        with suppress(OSError, ValueError), to_proxy:
            while data := theirs.recv(2**16):
                to_proxy.write(data)

    def receive() -> None:
        with suppress(OSError), proxy, theirs:
            while data := from_proxy.read(2**16):
                theirs.sendall(data)
            theirs.shutdown(socket.SHUT_RDWR)

    for direction in send, receive:
        threading.Thread(target=direction, daemon=True).start()
    return ours


def log_in(
    address: Address, host_key: str, user: str, keys: Iterable[paramiko.PKey]
) -> paramiko.Transport:
    transport = greet(address)
    try:
        if key_text(found := transport.get_remote_server_key()) != host_key:
            raise UnlensError(
                f"The device's host key has changed, to {found.fingerprint}. Nothing was sent.",
                hint=f"If it was reinstalled, run `unlens pair {address.name}` and compare again.",
            )
        for key in keys:
            with suppress(paramiko.AuthenticationException):
                transport.auth_publickey(user, key)
            if transport.is_authenticated():
                return transport
    except LINK_ERRORS:
        pass  # as when the server has had enough of wrong keys
    except BaseException:
        transport.close()
        raise
    transport.close()
    raise LoginError(
        f"The device does not let this computer in as {user}.",
        hint=f"Run `unlens pair {address.name}`, with a new code from its Models page.",
    )


def own_keys(address: Address) -> Iterator[paramiko.PKey]:
    """The agent's, and then the identity files that have no passphrase."""
    files = address.identity_files()
    publics = (path.with_name(f"{path.name.removesuffix('.pub')}.pub") for path in files)
    named = "".join(path.read_text("latin-1") for path in publics if path.is_file())
    only_named = address.settings.get("identitiesonly") == "yes"
    with closing(paramiko.Agent()) as agent:
        yield from (key for key in agent.get_keys() if not only_named or key.get_base64() in named)
    for path in files:
        with suppress(paramiko.SSHException, paramiko.pkey.UnknownKeyType, ValueError, TypeError):
            yield paramiko.PKey.from_path(path)
