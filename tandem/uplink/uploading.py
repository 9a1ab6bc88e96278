"""Moves the spool into the store, and holds both to the retention period and the requests to forget."""

import itertools
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tandem.core.errors import InputError
from tandem.storage.layout import UPLOADS
from tandem.storage.retention import NoRetentionError, forgotten, is_expired, keep_days, pictures
from tandem.storage.segment import Segment
from tandem.storage.store import MissingError, Store, StoreError
from tandem.uplink.pacing import HeldError, Link, PacedStore
from tandem.uplink.spool import Spool, Spooled

_LOG = logging.getLogger(__name__)
_BATCH = 10  # segments for each look at the spool
_ASK_EVERY_S = 600.0
_EXPIRE_EVERY_S = 12 * 3600.0
_EXPIRED_AT_ONCE = 200


@dataclass
class Uploads:
    """What waits now, and what became of the rest since the start."""

    waiting_segments: int = 0
    waiting_bytes: int = 0
    uploaded_segments: int = 0
    uploaded_bytes: int = 0
    expired_segments: int = 0
    forgotten_segments: int = 0
    damaged_segments: int = 0
    keep_days: float = 0.0


class Uploader:
    """A segment leaves the spool only once the store has it, and its key never changes, so none is lost or doubled."""

    def __init__(
        self, spool: Spool, store: Store, link: Link, asked_days: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._spool = spool
        self._bare_store = store
        self._store = PacedStore(store, link)
        self._uploads = PacedStore(store, link, is_upload=True)
        self._link = link
        self._asked_days = asked_days
        self._clock = clock
        self._asked_s = self._expired_s = -math.inf
        self.counts = Uploads(keep_days=self._shorter(spool.keep_days))

    def step(self) -> bool:
        """Uploads a few segments, the most valuable first. Returns whether more wait; TandemError says what failed."""
        waiting = self._waiting()  # before the store is needed, so that the spool expires out of its reach too
        if self._clock() - self._asked_s >= _ASK_EVERY_S:
            self._ask_the_store(waiting)
            waiting = self._waiting()
        for segment in waiting[: -_BATCH - 1 : -1]:
            self._upload(segment)
            self.counts.waiting_segments -= 1
            self.counts.waiting_bytes -= segment.size
        if self._clock() - self._expired_s >= _EXPIRE_EVERY_S:
            self._expire_uploads()
        return len(waiting) > _BATCH

    def _waiting(self) -> list[Spooled]:
        found, days, now_s = self._spool.waiting(), self.counts.keep_days, time.time()
        expired = {each for each in found if days and is_expired(each.name, each.stored_s, days, now_s)}
        self._spool.remove(expired)
        self.counts.expired_segments += len(expired)
        waiting = [each for each in found if each not in expired]
        self.counts.waiting_segments, self.counts.waiting_bytes = len(waiting), sum(each.size for each in waiting)
        return waiting

    def _ask_the_store(self, waiting: list[Spooled]) -> None:
        try:
            days = keep_days(self._store)
        except NoRetentionError:
            if not self._asked_days:
                raise
            days = keep_days(self._bare_store, self._asked_days)  # only the first to name a store sets the fleet's
        if self._asked_days > days and self._asked_s == -math.inf:
            _LOG.warning("keep_days is %g, but the store keeps video for only %g.", self._asked_days, days)
        self._spool.keep_days = days
        self.counts.keep_days = self._shorter(days)
        is_forgotten = forgotten(self._store)
        self._forget([each for each in waiting if is_forgotten(each.name)])
        self._asked_s = self._clock()

    def _upload(self, segment: Spooled) -> None:
        self._link.check(is_upload=True, count=2 * segment.size)  # with room for the requests around it
        try:
            content = self._spool.read(segment)
            Segment.read(content)
        except MissingError:  # given up for a better one
            return
        except (InputError, StoreError) as error:
            _LOG.warning("Dropped %s from the spool. %s", segment.key, error)
            self._spool.remove([segment])
            self.counts.damaged_segments += 1
            return
        key = segment.name.upload_key
        is_there = self._has(key)  # its reply was lost, or the power was cut before it left the spool
        if not is_there and not forgotten(self._uploads)(segment.name):
            self._uploads.put(key, content)
            is_there = True
        if not is_there or forgotten(self._store)(segment.name):  # asked for while it was on its way
            self._store.delete([key] if is_there else [])
            self._forget([segment])
            return
        self._spool.remove([segment])
        self.counts.uploaded_segments += 1
        self.counts.uploaded_bytes += segment.size

    def _has(self, key: str) -> bool:
        with suppress(StoreError):  # to keys that may not list, Amazon refuses what is missing
            return bool(self._uploads.get(key, 0, 1))
        return False

    def _forget(self, segments: list[Spooled]) -> None:
        self._spool.remove(segments)
        self.counts.forgotten_segments += len(segments)

    def _expire_uploads(self) -> None:
        """The cloud service does this for the fleet. It may not run, and this vehicle's period may be shorter."""
        days, now_s = self.counts.keep_days, time.time()
        try:
            own = pictures(self._uploads, self._spool.vehicle, (UPLOADS,))
            # The oldest come first, so one page mostly does.
            old = itertools.takewhile(lambda each: is_expired(each[0], each[1].stored_s, days, now_s), own)
            keys = [entry.key for _, entry in itertools.islice(old, _EXPIRED_AT_ONCE)]
            self._uploads.delete(keys)
            if len(keys) == _EXPIRED_AT_ONCE:
                return
        except HeldError:
            return
        except StoreError as error:
            _LOG.warning("This vehicle's old uploads are left to the cloud service. %s", error)
        self._expired_s = self._clock()

    def _shorter(self, days: float) -> float:
        return min(filter(None, (days, self._asked_days)), default=0.0)
