"""Keeps a second cloud off a store. A store has no locks, so each cloud writes a claim and then looks for others."""

import logging
import os
import random
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from tandem.core.errors import TandemError
from tandem.storage.layout import LOOP
from tandem.storage.store import MissingError, Store

_CLAIMS = f"{LOOP}claims/"
_RENEWALS = 5  # within a claim's life

_log = logging.getLogger(__name__)


class RivalError(TandemError):
    """Another cloud works on the store."""


class Lease:
    """A claim lapses `lease_s` after its last renewal. Only the store's clock is compared, and only with itself."""

    def __init__(self, store: Store, lease_s: float) -> None:
        self._store = store
        self._lease_s = lease_s
        self._key = f"{_CLAIMS}{secrets.token_hex(8)}"
        self._renewed_s = 0.0

    def take(self, pause: Callable[[float], None]) -> None:
        """Waits for the claim of a cloud that was killed to lapse. RivalError if a claim is being renewed."""
        first_seen: dict[str, float] = {}
        while True:
            self._write()
            claims = {each.key: each.stored_s for each in self._store.entries(_CLAIMS)}
            now_s = claims.pop(self._key, None)
            live = {key: at_s for key, at_s in claims.items() if now_s is None or abs(now_s - at_s) < self._lease_s}
            live = {key: at_s for key, at_s in live.items() if not self._has_ended(key)}
            if now_s is not None and not live:
                self._store.delete(claims)
                return
            self._store.delete([self._key])
            self._key = f"{_CLAIMS}{secrets.token_hex(8)}"  # so that a rival doesn't take the next try for a renewal
            if not first_seen:
                _log.warning("Another cloud has claimed the store. Waiting up to %g s for it to lapse.", self._lease_s)
            if any(first_seen.setdefault(key, at_s) != at_s for key, at_s in live.items()):
                raise RivalError(f"Another cloud is at work on the store {self._store.url}. Stop that one first.")
            pause(random.uniform(0.5, 1))

    def keep(self) -> None:
        """Renews the claim when that is due. Call it often, and before writing. RivalError if it was lost."""
        if time.monotonic() - self._renewed_s < self._lease_s / _RENEWALS:
            return
        try:
            self._store.get(self._key)
        except MissingError as error:
            raise RivalError(
                f"This cloud's claim on the store {self._store.url} is gone: another took over while it stalled, "
                "or the store was emptied. Run one cloud for each store."
            ) from error
        self._write()

    def release(self) -> None:
        """Lets the next cloud start at once."""
        self._store.delete([self._key])

    def _has_ended(self, key: str) -> bool:
        """Whether a claim's process ran here and is gone, so that a restart needn't wait."""
        try:
            machine, _, pid = self._store.get(key, 0, 200).decode(errors="replace").rpartition(" ")
        except MissingError:
            return True
        if machine != _machine() or not pid.isdecimal():
            return False
        try:
            os.getpgid(int(pid))
        except ProcessLookupError:
            return True
        return False

    def _write(self) -> None:
        started_s = time.monotonic()
        self._store.put(self._key, f"{_machine()} {os.getpid()}".encode())
        self._renewed_s = started_s


def _machine() -> str:
    """The same for two processes only if a process id means the same to both."""
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
