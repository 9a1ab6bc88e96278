"""Reads a store's release or fleet policy through python-tuf's client."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError
from tuf.api import exceptions
from tuf.api.metadata import Metadata, Timestamp
from tuf.ngclient import FetcherInterface, Updater

from tandem.core.errors import BundleError, first_fault
from tandem.link.credentials import AUTHORITY, ROOT
from tandem.link.trust import is_policy_root_of, is_root_of
from tandem.storage.store import MissingError, Store, StoreError
from tandem.updates.metadata import FIRST_ROOT, MAX_TIMESTAMP_BYTES, MODELS, POLICIES, TIMESTAMP, Repository
from tandem.updates.release import Document, Release, SignedPolicy

_D = TypeVar("_D", bound=Document)
_MAX_METADATA_BYTES = 64 << 10


class _Fetcher(FetcherInterface):
    def __init__(self, store: Store, prefix: str, timestamp: bytes) -> None:
        self._store = store
        self._prefix = prefix
        self._timestamp = timestamp

    def _fetch(self, url: str) -> Iterator[bytes]:
        if url == self._prefix + TIMESTAMP:
            return iter([self._timestamp])
        try:
            return iter([self._store.get(url, 0, _MAX_METADATA_BYTES)])
        except MissingError as error:
            raise exceptions.DownloadHTTPError(str(error), 404) from error


class _Verifier(Generic[_D]):
    """Remembers in `folder` the newest metadata that it has seen, and takes none that is older."""

    _kind: type[_D]
    _repository: Repository
    _name: str
    _renewal: str  # what signs it anew

    def __init__(self, store: Store, credentials: Path, folder: Path) -> None:
        self._store = store
        self._credentials = credentials
        self._folder = folder
        self._verified: tuple[bytes, Timestamp, _D] | None = None

    def newest(self) -> tuple[_D, int] | None:
        """The document and its metadata's version; None if the store has none. One small read if nothing changed."""
        try:
            text = self._store.get(self._repository.prefix + TIMESTAMP, 0, MAX_TIMESTAMP_BYTES)
        except MissingError:
            return None
        if self._verified is None or self._verified[0] != text or self._verified[1].is_expired():
            found = self._document(text)
            # The client keeps its own copy when the versions are equal, so that one is what was verified.
            self._verified = text, Metadata[Timestamp].from_file(str(self._folder / TIMESTAMP)).signed, found
        return self._verified[2], self._verified[1].version

    def _document(self, timestamp: bytes) -> _D:
        refused = f"The {self._name} in {self._store.url} is refused"
        prefix, name, most_bytes = self._repository
        try:
            fetcher = _Fetcher(self._store, prefix, timestamp)
            updater = Updater(str(self._folder), prefix, fetcher=fetcher, bootstrap=self._root())
            if (target := updater.get_targetinfo(name)) is None:
                raise exceptions.RepositoryError(f"it has no {name}")
            text = self._store.get(f"{prefix}{target.custom['version']}.{name}", 0, min(target.length, most_bytes))
            target.verify_length_and_hashes(text)
            return self._kind.model_validate_json(text)
        except exceptions.ExpiredMetadataError as error:
            raise BundleError(
                f"{refused}: by this machine's clock ({time.strftime('%Y-%m-%d', time.gmtime())}) it has expired. "
                f"Set the clock; if it is right, {self._renewal}, which signs it anew."
            ) from error
        except exceptions.BadVersionNumberError as error:
            raise BundleError(f"{refused}: it is older than one that was seen here before ({error}).") from error
        except (exceptions.RepositoryError, RecursionError, KeyError, TypeError) as error:
            raise BundleError(f"{refused}: it is not as this fleet signed it ({error}).") from error
        except ValidationError as error:
            raise BundleError(f"{refused}: this Tandem can't read it ({first_fault(error)}). Upgrade it.") from error
        except exceptions.DownloadHTTPError as error:
            raise MissingError(str(error)) from error
        except exceptions.DownloadError as error:
            raise StoreError(str(error.__cause__ or error)) from error

    def _root(self) -> bytes:
        if (self._credentials / ROOT).exists():
            return (self._credentials / ROOT).read_bytes()
        # Credentials that have no root still hold the fleet's certificate, whose key signs the root.
        root = self._store.get(MODELS.prefix + FIRST_ROOT, 0, _MAX_METADATA_BYTES)
        if not is_root_of((self._credentials / AUTHORITY).read_bytes(), root):
            raise exceptions.UnsignedMetadataError("its root is another fleet's")
        return root


class Verifier(_Verifier[Release]):
    """For releases."""

    _kind, _repository, _name = Release, MODELS, "release"
    _renewal = "run `tandem cloud` or promote a bundle"


class PolicyVerifier(_Verifier[SignedPolicy]):
    """For fleet policies. Their root comes from the store, so a vehicle needs no new file to take them."""

    _kind, _repository, _name = SignedPolicy, POLICIES, "fleet policy"
    _renewal = "start an edge with this store"

    def _root(self) -> bytes:
        root = self._store.get(POLICIES.prefix + FIRST_ROOT, 0, _MAX_METADATA_BYTES)
        if not is_policy_root_of(super()._root(), root):
            raise exceptions.UnsignedMetadataError("the release key didn't sign its root")
        return root
