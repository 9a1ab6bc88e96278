"""The trust root of a fleet's releases. The fleet's own key signs it, and it names the key that signs all else."""

from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import CryptoSigner, SSlibKey
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, Root

from tandem.core.errors import InputError
from tandem.link.credentials import RELEASE_KEY, ROOT, Credentials, Identity

ONLINE_ROLES = ("targets", "snapshot", "timestamp")


def new_release_key() -> bytes:
    """A private key as PEM. Ed25519 signs without chance, so two publishers write the same bytes."""
    pem, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return Ed25519PrivateKey.generate().private_bytes(pem, layout, serialization.NoEncryption())


def new_root(fleet: Credentials, release_key: bytes) -> bytes:
    """TUF root metadata that lasts as long as the fleet's certificate."""
    root = Root(expires=x509.load_pem_x509_certificate(fleet.certificate).not_valid_after_utc)
    root.add_key(_signer(fleet.key).public_key, "root")
    for role in ONLINE_ROLES:
        root.add_key(_signer(release_key).public_key, role)
    metadata = Metadata(root)
    metadata.sign(_signer(fleet.key))
    return metadata.to_bytes()


def is_root_of(authority: bytes, root: bytes) -> bool:
    """Whether the fleet with that certificate signed the root."""
    key = SSlibKey.from_crypto(x509.load_pem_x509_certificate(authority).public_key())
    try:
        metadata = Metadata[Root].from_bytes(root)
        key.verify_signature(metadata.signatures[key.keyid], metadata.signed_bytes)
    except (RepositoryError, KeyError, UnverifiedSignatureError):
        return False
    return True


def release_signer(folder: Path) -> CryptoSigner:
    """The release key in the cloud's credentials or the fleet's folder; InputError if the root names another."""
    Identity.open(folder, "cloud", "fleet")
    try:
        signer = _signer((folder / RELEASE_KEY).read_bytes())
        Metadata[Root].from_bytes((folder / ROOT).read_bytes()).signed.get_key(signer.public_key.keyid)
    except FileNotFoundError as error:
        raise InputError(
            f"{folder} has no keys for releases. Run `tandem fleet init` on the fleet's folder to add them."
        ) from error
    except (OSError, ValueError, TypeError, AttributeError, RepositoryError) as error:
        raise InputError(f"Can't use {RELEASE_KEY} and {ROOT} in {folder}. Copy them again.") from error
    return signer


def _signer(key: bytes) -> CryptoSigner:
    return CryptoSigner(serialization.load_pem_private_key(key, None))
