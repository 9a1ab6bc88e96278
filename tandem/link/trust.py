"""A fleet's trust roots. Its own key signs that of releases, and the release key that of fleet policies."""

from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import CryptoSigner, SSlibKey
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, Root

from tandem.core.errors import InputError
from tandem.link.credentials import POLICY_KEY, POLICY_ROOT, RELEASE_KEY, ROOT, Credentials, Identity

ONLINE_ROLES = ("targets", "snapshot", "timestamp")


def new_signing_key() -> bytes:
    """A private key as PEM. Ed25519 signs without chance, so two publishers write the same bytes."""
    pem, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return Ed25519PrivateKey.generate().private_bytes(pem, layout, serialization.NoEncryption())


def new_root(fleet: Credentials, release_key: bytes) -> bytes:
    """TUF root metadata that lasts as long as the fleet's certificate."""
    return _root(_signer(fleet.key), release_key, _expiry(fleet))


def new_policy_root(fleet: Credentials, release: CryptoSigner, policy_key: bytes) -> bytes:
    """The same for policies. Were the fleet's own key to sign it, it could pass for the root of releases."""
    return _root(release, policy_key, _expiry(fleet))


def is_root_of(authority: bytes, root: bytes) -> bool:
    """Whether the fleet with that certificate signed the root."""
    key = SSlibKey.from_crypto(x509.load_pem_x509_certificate(authority).public_key())
    try:
        metadata = Metadata[Root].from_bytes(root)
        key.verify_signature(metadata.signatures[key.keyid], metadata.signed_bytes)
    except (RepositoryError, KeyError, UnverifiedSignatureError):
        return False
    return True


def is_policy_root_of(root: bytes, policy_root: bytes) -> bool:
    """Whether the key that `root` names for releases signed the root of policies. RepositoryError if one is none."""
    metadata = Metadata[Root].from_bytes(policy_root)
    releases = Metadata[Root].from_bytes(root).signed
    return releases.get_verification_result("targets", metadata.signed_bytes, metadata.signatures).verified


def release_signer(folder: Path) -> CryptoSigner:
    """The release key in the cloud's credentials or the fleet's folder; InputError if the root names another."""
    Identity.open(folder, "cloud", "fleet")
    lack = f"{folder} has no keys for releases. Run `tandem fleet init` on the fleet's folder to add them."
    return _named_signer(folder, RELEASE_KEY, ROOT, lack)


def policy_signer(folder: Path) -> CryptoSigner:
    """The policy key in an edge's credentials; InputError if they have none."""
    lack = f"{folder} has no key for policies. Run `tandem fleet init` on the fleet's folder, and copy `edge` again."
    return _named_signer(folder, POLICY_KEY, POLICY_ROOT, lack)


def _expiry(fleet: Credentials) -> datetime:
    return x509.load_pem_x509_certificate(fleet.certificate).not_valid_after_utc


def _root(owner: CryptoSigner, online_key: bytes, expires: datetime) -> bytes:
    root = Root(expires=expires)
    root.add_key(owner.public_key, "root")
    for role in ONLINE_ROLES:
        root.add_key(_signer(online_key).public_key, role)
    metadata = Metadata(root)
    metadata.sign(owner)
    return metadata.to_bytes()


def _named_signer(folder: Path, key: str, root: str, lack: str) -> CryptoSigner:
    try:
        signer = _signer((folder / key).read_bytes())
        Metadata[Root].from_bytes((folder / root).read_bytes()).signed.get_key(signer.public_key.keyid)
    except FileNotFoundError as error:
        raise InputError(lack) from error
    except (OSError, ValueError, TypeError, AttributeError, RepositoryError) as error:
        raise InputError(f"Can't use {key} and {root} in {folder}. Copy them again.") from error
    return signer


def _signer(key: bytes) -> CryptoSigner:
    return CryptoSigner(serialization.load_pem_private_key(key, None))
