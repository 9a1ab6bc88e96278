"""TUF's chain of roots: from the one in a folder of credentials to the newest in the store."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tuf.api.exceptions import RepositoryError

from tandem.core.errors import BundleError
from tandem.core.files import replace_durably
from tandem.link.credentials import AUTHORITY, ROOT, ROOTS
from tandem.link.trust import TrustRoot
from tandem.storage.layout import METADATA
from tandem.storage.store import MissingError, Store
from tandem.updates.metadata import MAX_METADATA_BYTES, root_name


class Roots:
    """Keeps the newest in the file `kept`. python-tuf's own copy may not survive a power cut."""

    def __init__(self, store: Store, credentials: Path, kept: Path | None = None) -> None:
        self._store = store
        self._credentials = credentials
        self._kept = kept

    def known(self) -> TrustRoot | None:
        """The newest on this machine's disk."""
        found = [TrustRoot.open(path)] if (path := self._credentials / ROOT).exists() else []
        if self._kept is not None:
            with suppress(OSError, ValueError):
                found.append(TrustRoot(self._kept.read_bytes()))
        return max(found, key=lambda each: each.version, default=None)

    def newest(self) -> TrustRoot:
        """The last of the chain. BundleError if the store holds a forged one."""
        root = self.known() or self._keep(self._first())
        for later in later_roots(self._store, root):
            root = self._keep(later)
        return root

    def _first(self) -> TrustRoot:
        """Credentials that have no root still hold the fleet's certificate, whose key signed the first."""
        with suppress(ValueError, RepositoryError):
            if (root := _stored(self._store, 1)).is_signed_by((self._credentials / AUTHORITY).read_bytes()):
                return root
        raise _forged(self._store, 1)

    def _keep(self, root: TrustRoot) -> TrustRoot:
        if self._kept is not None:
            replace_durably(self._kept, root.text)
        return root


def later_roots(store: Store, root: TrustRoot) -> Iterator[TrustRoot]:
    """Each that follows it in the store. One on the way may have expired, so a vehicle catches up after any time."""
    while True:
        try:
            if not (later := _stored(store, root.version + 1)).follows(root):
                raise _forged(store, root.version + 1)
        except MissingError:
            return
        except (ValueError, RepositoryError) as error:  # the second, for JSON that has no canonical form to sign
            raise _forged(store, root.version + 1) from error
        yield (root := later)


def own_roots(credentials: Path) -> dict[int, bytes]:
    """By version, all that the fleet's folder or the cloud's holds."""
    paths = (*credentials.glob(f"{ROOTS}/*.json"), credentials / ROOT)
    return {each.version: each.text for each in map(TrustRoot.open, paths)}


def holds_fleet(store: Store, credentials: Path) -> bool:
    """Whether the store has this fleet's first root, for when no decision says whose it is. BundleError if another."""
    try:
        first = store.get(key := METADATA + root_name(1), 0, MAX_METADATA_BYTES)
    except MissingError:
        return False
    if first != own_roots(credentials).get(1):
        raise BundleError(
            f"{key} in the store {store.url} is not this fleet's, so nothing is signed. "
            "If the store is another fleet's, name your own. If not, someone changed it: delete that object."
        )
    return True


def _stored(store: Store, version: int) -> TrustRoot:
    return TrustRoot(store.get(METADATA + root_name(version), 0, MAX_METADATA_BYTES))


def _forged(store: Store, version: int) -> BundleError:
    return BundleError(
        f"{METADATA}{root_name(version)} in {store.url} is refused: it is not as this fleet signed it. "
        "If the store is another fleet's, name your own. If not, run `tandem fleet renew`, which mends it."
    )
