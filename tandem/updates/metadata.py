"""Writes a release as TUF metadata. All of it is made afresh from the journal; none is copied from the store."""

from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import Signer
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, MetaFile, Snapshot, TargetFile, Targets, Timestamp

from tandem.storage.layout import RELEASES
from tandem.storage.store import MissingError, Store
from tandem.updates.release import Release

METADATA = f"{RELEASES}metadata/"
TIMESTAMP = "timestamp.json"
FIRST_ROOT = "1.root.json"
RELEASE = "release.json"
MAX_TIMESTAMP_BYTES = 16 << 10
LIFETIME_DAYS = 30
DAY_S = 86400
# A version is the release's number times this, plus the day of signing counted from 1970. So publishers agree on it
# without asking each other, and a newer release outranks an older one whatever their clocks say.
DAYS = 100_000
_KEPT_VERSIONS = 3  # a vehicle may be half-way through an older one
_SPECIFICATION = "1.0.31"


def stored_version(store: Store, signer: Signer) -> tuple[int, int]:
    """The release's number and the day in the store's timestamp; zeros unless the signer's key signed it."""
    key = signer.public_key
    with suppress(MissingError, RepositoryError, KeyError, UnverifiedSignatureError):
        timestamp = Metadata[Timestamp].from_bytes(store.get(METADATA + TIMESTAMP, 0, MAX_TIMESTAMP_BYTES))
        key.verify_signature(timestamp.signatures[key.keyid], timestamp.signed_bytes)
        return divmod(timestamp.signed.version, DAYS)
    return 0, 0


def expiry(day: int) -> datetime:
    """When metadata that was signed on that day stops being taken."""
    return datetime.fromtimestamp((day + LIFETIME_DAYS) * DAY_S, timezone.utc)


def write(store: Store, signer: Signer, root: bytes, release: Release, day: int) -> bool:
    """Makes the store's metadata that of the release, the timestamp last. Returns whether any had to be written."""
    # Left out, so that publishers that don't know these keys sign the same text under the same version.
    empty = {key for key in ("rolled_back", "rolled_back_exceptions") if not getattr(release, key)}
    version, text = release.number * DAYS + day, release.model_dump_json(exclude=empty).encode()
    target = TargetFile.from_data(RELEASE, text, ["sha256"])
    target.unrecognized_fields["custom"] = {"version": version}
    head = (version, _SPECIFICATION, expiry(day))

    def signed(role: Any) -> bytes:
        metadata = Metadata(role)
        metadata.sign(signer)
        return metadata.to_bytes()

    files = {
        FIRST_ROOT: root,
        f"{version}.{RELEASE}": text,
        f"{version}.targets.json": signed(Targets(*head, {RELEASE: target})),
        f"{version}.snapshot.json": signed(Snapshot(*head, {"targets.json": MetaFile(version)})),
        TIMESTAMP: signed(Timestamp(*head, MetaFile(version))),
    }
    wrong = [name for name, content in files.items() if not _holds(store, METADATA + name, content)]
    for name in wrong:
        store.put(METADATA + name, files[name])
    if wrong:
        _prune(store, version)
    return bool(wrong)


def _holds(store: Store, key: str, content: bytes) -> bool:
    with suppress(MissingError):
        return store.get(key, 0, len(content) + 1) == content
    return False


def _prune(store: Store, newest: int) -> None:
    heads = {each.key: each.key.removeprefix(METADATA).partition(".")[0] for each in store.entries(METADATA)}
    versions = {key: int(head) for key, head in heads.items() if head.isdecimal() and DAYS < int(head) <= newest}
    kept = sorted(set(versions.values()))[-_KEPT_VERSIONS:]
    store.delete(key for key, version in versions.items() if version not in kept)
