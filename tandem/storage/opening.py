"""From what a user names to a store."""

from pathlib import Path

from tandem.storage.folder import FolderStore
from tandem.storage.store import Store


def open_store(url: str) -> Store:
    """The store at a folder's path. Nothing is read or sent yet; InputError if the name can't be used."""
    return FolderStore(Path(url))
