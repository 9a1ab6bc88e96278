"""The interface of a store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from tandem.core.errors import TandemError


class StoreError(TandemError):
    """The store failed or refused. The same call may work later."""


class MissingError(StoreError):
    """The store works, and has no such object."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An object in a listing."""

    key: str
    size: int
    stored_s: float  # Unix time, by the store's own clock


class Store(Protocol):
    """Objects under keys such as `a/b/c`. Any thread may call any method, and each may raise StoreError."""

    url: str

    def put(self, key: str, content: bytes) -> None:
        """Stores or replaces an object, whole or not at all."""

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """An object's bytes from `start`: `count` of them, or as many as there are."""

    def entries(self, prefix: str) -> Iterator[Entry]:
        """Every object under a prefix that ends in `/`, in the order of their keys."""

    def delete(self, keys: Iterable[str]) -> None:
        """Removes those of the objects that exist."""
