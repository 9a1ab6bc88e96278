"""A store whose passing faults cost no work."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from tandem.storage.store import Entry, MissingError, Store, StoreError

_T = TypeVar("_T")
_RETRIES = 5

_log = logging.getLogger(__name__)


class RetryingStore:
    """Tries each call again after pauses that double from `first_pause_s`, and then raises its fault."""

    def __init__(self, store: Store, first_pause_s: float, pause: Callable[[float], None]) -> None:
        self.url = store.url
        self._store = store
        self._first_pause_s = first_pause_s
        self._pause = pause

    def put(self, key: str, content: bytes, pace: Callable[[int], None] | None = None) -> None:
        """Stores or replaces an object, whole or not at all."""
        self.retried(lambda: self._store.put(key, content, pace))

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """An object's bytes from `start`: `count` of them, or as many as there are."""
        return self.retried(lambda: self._store.get(key, start, count))

    def entries(self, prefix: str) -> Iterator[Entry]:
        """Every object under a prefix that ends in `/`, in the order of their keys."""
        return iter(self.retried(lambda: list(self._store.entries(prefix))))

    def delete(self, keys: Iterable[str]) -> None:
        """Removes those of the objects that exist."""
        listed = list(keys)
        self.retried(lambda: self._store.delete(listed))

    def retried(self, call: Callable[[], _T]) -> _T:
        """The result of any call that uses the store within."""
        for number in range(_RETRIES):
            try:
                return call()
            except MissingError:
                raise
            except StoreError as error:
                if number == 0:
                    _log.warning("%s Trying again.", error)
                self._pause(self._first_pause_s * 2**number)
        return call()
