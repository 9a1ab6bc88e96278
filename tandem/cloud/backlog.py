"""The uploads that no window has taken yet."""

import time
from collections.abc import Callable

from tandem.cloud.ledger import Ledger, Window
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import Amount
from tandem.cloud.windows import amount, by_vehicle, fair_share, plan
from tandem.storage.layout import UPLOADS, SegmentName
from tandem.storage.store import Store

_LISTING_SHARE = 0.02  # of the time, at most; a large store is listed less often


class Backlog:
    """Whatever the ledger hasn't seen is new, in the order in which it arrived. So no vehicle's clock can hide it."""

    def __init__(self, store: Store, settings: CloudSettings) -> None:
        self.amount = Amount()
        self._store = store
        self._settings = settings
        self._keys: set[str] = set()
        self._waiting: dict[SegmentName, float] = {}  # when each arrived, by the store's clock
        self._next_poll_s = 0.0

    @property
    def is_stale(self) -> bool:
        """Whether it is time to poll."""
        return time.monotonic() >= self._next_poll_s

    @property
    def is_behind(self) -> bool:
        """Whether more than two windows' video waits."""
        return self.amount.video_s > 2 * self._settings.window_s

    @property
    def fills_a_window(self) -> bool:
        """Whether there is a window's video, or some that has waited for long enough."""
        if not self._waiting:
            return False
        waited_s = time.time() - next(iter(self._waiting.values()))
        settings = self._settings
        return settings.once or self.amount.video_s >= settings.window_s or waited_s >= settings.longest_wait_s

    def poll(self, ledger: Ledger, is_unwanted: Callable[[SegmentName], bool]) -> None:
        """Lists the uploads once, and reads none. With `once`, only those count that were there at first."""
        started_s = time.monotonic()
        arrivals = {each.key: each.stored_s for each in self._store.entries(UPLOADS)}
        is_first = not self._next_poll_s
        self._keys = set(arrivals) if is_first or not self._settings.once else self._keys & arrivals.keys()
        new = ((arrivals[key], name) for key in self._keys - ledger.seen if (name := _upload_named(key)))
        self._set({name: at_s for at_s, name in sorted(new) if not is_unwanted(name)})
        self._next_poll_s = started_s + max(self._settings.poll_s, (time.monotonic() - started_s) / _LISTING_SHARE)

    def open_window(self, ledger: Ledger) -> Window:
        """Skips the oldest video past the backlog's limit, and plans a window over the oldest that is left."""
        limit_s = max(3600 * self._settings.backlog_hours, self._settings.window_s)
        kept = set(fair_share(list(reversed(self._waiting)), limit_s))
        skipped = [each for each in self._waiting if each not in kept]
        taken = fair_share([each for each in self._waiting if each in kept], self._settings.window_s)
        ledger.seen = ledger.seen & self._keys | {each.upload_key for each in (*taken, *skipped)}
        kept.difference_update(taken)
        self._set({name: at_s for name, at_s in self._waiting.items() if name in kept})
        return ledger.begin(
            plan(taken, self._settings), {key: amount(each) for key, each in by_vehicle(skipped).items()}
        )

    def _set(self, waiting: dict[SegmentName, float]) -> None:
        self._waiting, self.amount = waiting, amount(waiting)


def _upload_named(key: str) -> SegmentName | None:
    name = SegmentName.of(key)
    return name if name and name.upload_key == key else None
