"""A fleet's certificate authority, and the certificates that it issues to the edge and to vehicles."""

from __future__ import annotations

import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tandem.core.errors import InputError
from tandem.link.credentials import AUTHORITY, CERTIFICATE, EDGE_NAME, FORMAT, IDENTITY, KEY, Credentials, Role

EDGE = "edge"
VEHICLES = "vehicles"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_FLEET_LIFE = timedelta(days=20 * 365)
_MEMBER_LIFE = timedelta(days=5 * 365)
_CLOCK_SKEW = timedelta(days=1)


def init(folder: str | os.PathLike[str]) -> Path:
    """Makes a fleet in a new or empty folder. Returns the folder of the edge's credentials, which is inside it."""
    path = Path(folder).expanduser()
    name = f"Tandem fleet {secrets.token_hex(4)}"
    with _staged(path, "Keys are never overwritten: name a new or empty folder.") as staged:
        fleet = _issue("fleet", name, None)
        _write(staged, "fleet", name, fleet)
        _write(staged / EDGE, "edge", EDGE_NAME, _issue("edge", EDGE_NAME, fleet))
    return path / EDGE


def enrol(folder: str | os.PathLike[str], name: str) -> Path:
    """Issues a vehicle's credentials from the fleet in `folder`. Returns the folder to copy to that vehicle."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} can't be a vehicle's name. Use 1 to 64 ASCII letters, digits, dots, hyphens and underscores, "
            "starting with a letter or a digit."
        )
    path = Path(folder).expanduser()
    vehicle = _issue("vehicle", name, Credentials.open(path, "fleet"))
    with _staged(path / VEHICLES / name, "That vehicle is enrolled already: choose another name.") as staged:
        _write(staged, "vehicle", name, vehicle)
    return path / VEHICLES / name


def _issue(role: Role, name: str, fleet: Credentials | None) -> Credentials:
    """A new key and its certificate, signed by the fleet, or by itself if it is the fleet's."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    signer = serialization.load_pem_private_key(fleet.key, None) if fleet else key
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    signs = fleet is None
    usage = x509.KeyUsage(
        digital_signature=not signs,
        key_cert_sign=signs,
        crl_sign=signs,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    now = datetime.now(timezone.utc)
    draft = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(x509.load_pem_x509_certificate(fleet.certificate).subject if fleet else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + (_FLEET_LIFE if signs else _MEMBER_LIFE))
        .add_extension(x509.BasicConstraints(ca=signs, path_length=0 if signs else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if role == "edge":
        draft = draft.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=True)
        draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    elif role == "vehicle":
        draft = draft.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=True)
    pem = serialization.Encoding.PEM
    certificate = draft.sign(signer, hashes.SHA256()).public_bytes(pem)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Credentials(fleet.certificate if fleet else certificate, certificate, secret)


@contextmanager
def _staged(path: Path, remedy: str) -> Iterator[Path]:
    """A place beside `path` that is renamed to it when whole. A rename never replaces a folder that holds files."""
    place = path.resolve()
    try:
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            raise InputError(f"{path} exists and isn't an empty folder. {remedy}")
        if place == Path.cwd():  # the rename would leave the user's shell in a deleted folder
            raise InputError(f"{path} is the current folder. Name a new folder inside it.")
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
            yield Path(scratch, "new")
            Path(scratch, "new").rename(place)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Name a place that you may write in.") from error


def _write(folder: Path, role: Role, name: str, credentials: Credentials) -> None:
    folder.mkdir(mode=0o700)
    files = {
        IDENTITY: json.dumps({"format": FORMAT, "role": role, "name": name}).encode(),
        AUTHORITY: credentials.authority,
        CERTIFICATE: credentials.certificate,
        KEY: credentials.key,
    }
    for file_name, content in files.items():
        with os.fdopen(os.open(folder / file_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
