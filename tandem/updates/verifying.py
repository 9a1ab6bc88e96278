"""Reads a store's release through python-tuf's client."""

import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError
from tuf.api import exceptions
from tuf.api.metadata import Metadata, Timestamp
from tuf.ngclient import FetcherInterface, Updater

from tandem.core.errors import BundleError, first_fault
from tandem.link.credentials import AUTHORITY, ROOT
from tandem.link.trust import is_root_of
from tandem.storage.store import MissingError, Store, StoreError
from tandem.updates.metadata import FIRST_ROOT, MAX_TIMESTAMP_BYTES, METADATA, RELEASE, TIMESTAMP
from tandem.updates.release import Release

_MAX_METADATA_BYTES = 64 << 10


class _Fetcher(FetcherInterface):
    def __init__(self, store: Store, timestamp: bytes) -> None:
        self._store = store
        self._timestamp = timestamp

    def _fetch(self, url: str) -> Iterator[bytes]:
        if url == METADATA + TIMESTAMP:
            return iter([self._timestamp])
        try:
            return iter([self._store.get(url, 0, _MAX_METADATA_BYTES)])
        except MissingError as error:
            raise exceptions.DownloadHTTPError(str(error), 404) from error


class Verifier:
    """Remembers in `folder` the newest metadata that it has seen, and takes none that is older."""

    def __init__(self, store: Store, credentials: Path, folder: Path) -> None:
        self._store = store
        self._credentials = credentials
        self._folder = folder
        self._verified: tuple[bytes, Timestamp, Release] | None = None

    def newest(self) -> tuple[Release, int] | None:
        """The release and its metadata's version; None if the store has none. One small read if nothing changed."""
        try:
            text = self._store.get(METADATA + TIMESTAMP, 0, MAX_TIMESTAMP_BYTES)
        except MissingError:
            return None
        if self._verified is None or self._verified[0] != text or self._verified[1].is_expired():
            release = self._release(text)
            # The client keeps its own copy when the versions are equal, so that one is what was verified.
            self._verified = text, Metadata[Timestamp].from_file(str(self._folder / TIMESTAMP)).signed, release
        return self._verified[2], self._verified[1].version

    def _release(self, timestamp: bytes) -> Release:
        refused = f"The release in {self._store.url} is refused"
        try:
            fetcher = _Fetcher(self._store, timestamp)
            updater = Updater(str(self._folder), METADATA, fetcher=fetcher, bootstrap=self._root())
            if (target := updater.get_targetinfo(RELEASE)) is None:
                raise exceptions.RepositoryError(f"it has no {RELEASE}")
            text = self._store.get(f"{METADATA}{target.custom['version']}.{RELEASE}", 0, target.length)
            target.verify_length_and_hashes(text)
            return Release.model_validate_json(text)
        except exceptions.ExpiredMetadataError as error:
            raise BundleError(
                f"{refused}: by this machine's clock ({time.strftime('%Y-%m-%d', time.gmtime())}) it has expired. "
                "Set the clock; if it is right, run `tandem cloud` or promote a bundle, which signs it anew."
            ) from error
        except exceptions.BadVersionNumberError as error:
            raise BundleError(f"{refused}: it is older than one that was seen here before ({error}).") from error
        except (exceptions.RepositoryError, RecursionError) as error:
            raise BundleError(f"{refused}: it is not as this fleet signed it ({error}).") from error
        except ValidationError as error:
            raise BundleError(f"{refused}: this Tandem can't read it ({first_fault(error)}). Upgrade it.") from error
        except exceptions.DownloadError as error:
            raise StoreError(str(error.__cause__ or error)) from error

    def _root(self) -> bytes:
        if (self._credentials / ROOT).exists():
            return (self._credentials / ROOT).read_bytes()
        # Credentials that have no root still hold the fleet's certificate, whose key signs the root.
        root = self._store.get(METADATA + FIRST_ROOT, 0, _MAX_METADATA_BYTES)
        if not is_root_of((self._credentials / AUTHORITY).read_bytes(), root):
            raise exceptions.UnsignedMetadataError("its root is another fleet's")
        return root
