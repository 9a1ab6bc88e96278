"""The last refused candidate of a parent that can't be trained on. The next window goes on from it."""

import io
import logging
import zipfile
from collections.abc import Iterable

from tandem.bundle.folder import MANIFEST, Bundle
from tandem.bundle.manifest import Manifest
from tandem.core.errors import BundleError
from tandem.storage.layout import LOOP
from tandem.storage.store import MissingError, Store

_PREFIX = f"{LOOP}refused/"
_UPLOADS = "uploads.txt"

_log = logging.getLogger(__name__)


def keep_refused(store: Store, parent: Bundle | None, candidate: Bundle | None, uploads: Iterable[str] = ()) -> None:
    """Replaces the one that is kept; None leaves none. `uploads` are the keys of all that it has learnt from."""
    if candidate:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr(MANIFEST, candidate.document)
            archive.writestr(_UPLOADS, "\n".join(sorted(uploads)))
            for name in _needed(candidate.manifest):
                archive.writestr(name, candidate.parts[name])
        store.put(_key(parent), content.getvalue())
    store.delete(each.key for each in store.entries(_PREFIX) if not candidate or each.key != _key(parent))


def read_refused(store: Store, parent: Bundle | None, backbone: str) -> tuple[Bundle, frozenset[str]] | None:
    """The candidate, with weights but no graph, and its uploads. None if it has another parent or backbone."""
    try:
        with zipfile.ZipFile(io.BytesIO(store.get(_key(parent)))) as archive:
            refused = Bundle.read(archive.read(MANIFEST), _key(parent), _needed, archive.read)
            uploads = frozenset(archive.read(_UPLOADS).decode().split())
    except MissingError:
        return None
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError, BundleError):
        _log.warning("Training starts afresh, since %s is damaged or from a newer Tandem.", _key(parent))
        return None
    return (refused, uploads) if refused.manifest.origin.get("backbone") == backbone else None


def _needed(manifest: Manifest) -> set[str]:
    return set(filter(None, (manifest.weights, manifest.profile)))


def _key(parent: Bundle | None) -> str:
    return f"{_PREFIX}{parent.id if parent else 'first'}.zip"
