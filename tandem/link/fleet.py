"""A fleet's certificate authority, and the credentials that it issues to the edge, the cloud and vehicles."""

from __future__ import annotations

import json
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tandem.core.errors import InputError
from tandem.core.files import replace_durably
from tandem.link import trust
from tandem.link.credentials import (
    AUTHORITY,
    CERTIFICATE,
    EDGE_NAME,
    FORMAT,
    IDENTITY,
    KEY,
    NAME,
    POLICY_KEY,
    POLICY_ROOT,
    RELEASE_KEY,
    REVOKED,
    ROOT,
    Credentials,
    Identity,
    Role,
    revoked_in,
)

EDGE = "edge"
CLOUD = "cloud"
VEHICLES = "vehicles"

_FLEET_LIFE = timedelta(days=20 * 365)
_MEMBER_LIFE = timedelta(days=5 * 365)
_CLOCK_SKEW = timedelta(days=1)


def init(folder: str | os.PathLike[str]) -> Path:
    """Makes a fleet in a new or empty folder. Returns the folder of the edge's credentials, which is inside it."""
    path = Path(folder).expanduser()
    name = f"Tandem fleet {secrets.token_hex(4)}"
    with _staged(path, "Keys are never overwritten: name a new or empty folder.") as staged:
        fleet = _issue("fleet", name, None)
        _write(staged, "fleet", name, _files(fleet))
        _write(staged / EDGE, "edge", EDGE_NAME, _files(_issue("edge", EDGE_NAME, fleet)))
        add_release_keys(staged)
        add_policy_key(staged)
    return path / EDGE


def add_release_keys(path: Path) -> bool:
    """Gives a fleet what it lacks to sign releases, and its members the trust root. Returns whether it had no keys."""
    fleet = Credentials.open(path, "fleet")
    if had_none := not (path / ROOT).exists():
        key = trust.new_signing_key()
        (path / RELEASE_KEY).unlink(missing_ok=True)  # left by a run that was killed: no root names it
        _write_private(path / RELEASE_KEY, key)
        replace_durably(path / ROOT, trust.new_root(fleet, key))
    root = (path / ROOT).read_bytes()
    if not (path / CLOUD).exists():
        with _staged(path / CLOUD, "Move it away.") as staged:
            _write(staged, "cloud", CLOUD, {ROOT: root, RELEASE_KEY: (path / RELEASE_KEY).read_bytes()})
    for member in (path / EDGE, *(path / VEHICLES / name for name in enrolled(path))):
        if member.is_dir() and not (member / ROOT).exists():
            replace_durably(member / ROOT, root)
    return had_none


def add_policy_key(path: Path) -> bool:
    """Lets the edge of a fleet that has release keys sign policies. Returns whether it couldn't before."""
    if had_none := not (path / POLICY_ROOT).exists():
        key = trust.new_signing_key()
        root = trust.new_policy_root(Credentials.open(path, "fleet"), trust.release_signer(path), key)
        _write_policy_key(path, key, root)
    if lacked := (path / EDGE).is_dir() and not (path / EDGE / POLICY_ROOT).exists():
        _write_policy_key(path / EDGE, (path / POLICY_KEY).read_bytes(), (path / POLICY_ROOT).read_bytes())
    return had_none or lacked


def enrol(folder: str | os.PathLike[str], name: str) -> Path:
    """Issues a vehicle's credentials from the fleet in `folder`. Returns the folder to copy to that vehicle."""
    check_name(name)
    path = Path(folder).expanduser()
    files = _files(_issue("vehicle", name, Credentials.open(path, "fleet")))
    if name in revoked_in(path):
        raise InputError(f"{name} was revoked, and the edge knows vehicles by name. Choose another name.")
    if (path / ROOT).exists():
        files[ROOT] = (path / ROOT).read_bytes()
    with _staged(path / VEHICLES / name, "That vehicle is enrolled already: choose another name.") as staged:
        _write(staged, "vehicle", name, files)
    return path / VEHICLES / name


def enrolled(path: Path) -> set[str]:
    """The vehicles whose credentials are in the fleet's folder."""
    return {each.parent.name for each in path.glob(f"{VEHICLES}/*/{IDENTITY}")}


def revoke(path: Path, name: str) -> Path:
    """Adds a vehicle to the fleet's list of revoked ones. Returns the file to copy to an edge that has no store."""
    check_name(name)
    Identity.open(path, "fleet")
    content = json.dumps({"format": FORMAT, "vehicles": sorted(revoked_in(path) | {name})}, indent=1).encode()
    for folder in (path, path / EDGE):
        replace_durably(folder / REVOKED, content)
    return path / EDGE / REVOKED


def check_name(name: str) -> None:
    """Refuses what can't be a vehicle's name."""
    if not NAME.fullmatch(name):
        raise InputError(
            f"{name!r} can't be a vehicle's name. Use 1 to 64 ASCII letters, digits, dots, hyphens and underscores, "
            "starting with a letter or a digit."
        )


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
    return Credentials(fleet.certificate if fleet else certificate, certificate, secret, name)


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


def _files(credentials: Credentials) -> dict[str, bytes]:
    return {AUTHORITY: credentials.authority, CERTIFICATE: credentials.certificate, KEY: credentials.key}


def _write(folder: Path, role: Role, name: str, files: Mapping[str, bytes]) -> None:
    folder.mkdir(mode=0o700)
    identity = json.dumps({"format": FORMAT, "role": role, "name": name}).encode()
    for file_name, content in {IDENTITY: identity, **files}.items():
        _write_private(folder / file_name, content)


def _write_policy_key(folder: Path, key: bytes, root: bytes) -> None:
    (folder / POLICY_KEY).unlink(missing_ok=True)  # left by a run that was killed
    _write_private(folder / POLICY_KEY, key)
    replace_durably(folder / POLICY_ROOT, root)


def _write_private(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
