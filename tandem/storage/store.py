"""The interface of a store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from tandem.core.errors import TandemError

BLOCK_BYTES = 4096
Pace = Callable[[int], None]  # is told of each block before it is sent, and may wait, or raise StoreError


class StoreError(TandemError):
    """The store failed or refused. The same call may work later."""


class MissingError(StoreError):
    """The store works, and has no such object."""


class NoStoreError(StoreError):
    """The store's folder isn't there, and this process has never seen it."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An object in a listing."""

    key: str
    size: int
    stored_s: float  # Unix time, by the store's own clock


class Store(Protocol):
    """Objects under keys such as `a/b/c`. Any thread may call any method, and each may raise StoreError."""

    url: str

    def put(self, key: str, content: bytes, pace: Pace | None = None) -> None:
        """Stores or replaces an object, whole or not at all."""

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """An object's bytes from `start`: `count` of them, or as many as there are."""

    def entries(self, prefix: str) -> Iterator[Entry]:
        """Every object under a prefix that ends in `/`, in the order of their keys."""

    def delete(self, keys: Iterable[str]) -> None:
        """Removes those of the objects that exist."""


@runtime_checkable
class SelfExpiring(Protocol):
    """A store that can delete old objects while nothing of Tandem runs."""

    def expire_after(self, prefixes: Sequence[str], days: int) -> None:
        """Has it delete what is under those prefixes, that long after it was stored."""


def checked_key(key: str) -> str:
    """The key; StoreError if one of its names is empty or starts with a dot."""
    if "\0" in key or any(not name or name.startswith(".") for name in key.split("/")):
        raise StoreError(f"{key!r} can't be an object's key.")
    return key
