"""The device's own TLS certificate, made at first start."""

import hashlib
import socket
import ssl
from datetime import UTC, datetime
from pathlib import Path

from unlens.errors import InputError
from unlens.files import write_atomically


def own_names() -> list[str]:
    name = socket.gethostname().lower()
    short = name.partition(".")[0]
    return list(dict.fromkeys([f"{short}.local", short, name, "localhost"]))


def fingerprint_of(pem: str) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper()


class Certificate:
    """`STATE/tls.pem`: a private key, then its certificate. Users may put their own there."""

    def __init__(self, state: Path) -> None:
        path = state / "tls.pem"
        if not path.exists():
            write_atomically(path, _self_signed(own_names()), mode=0o600)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            self.context.load_cert_chain(path, password="")
        except ssl.SSLError as error:
            raise InputError(
                f"{path} does not hold an unencrypted private key and its certificate.",
                hint="Delete it, and unlens makes a new one.",
            ) from error
        text = path.read_text("latin-1")
        end = text.index(ssl.PEM_FOOTER) + len(ssl.PEM_FOOTER)
        self.pem = text[text.index(ssl.PEM_HEADER) : end] + "\n"
        self.fingerprint = fingerprint_of(self.pem)


def _self_signed(names: list[str]) -> bytes:
    # Imported here because it is large, and needed once in a device's life.
    from ipaddress import ip_address

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"unlens {names[0]}"[:64])])
    known_as: list[x509.GeneralName] = [x509.DNSName(name) for name in names if name.isascii()]
    known_as.append(x509.IPAddress(ip_address("127.0.0.1")))
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # A Pi has no battery clock, so the dates cannot depend on what time it thinks it is.
        .not_valid_before(datetime(2020, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(2099, 1, 1, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName(known_as), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)
