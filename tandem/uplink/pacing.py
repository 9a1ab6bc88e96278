"""A store as the vehicle's link may use it: within the rate limit and the data budget, and after inference."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from tandem.storage.store import Entry, Pace, Store, StoreError
from tandem.uplink.settings import BridgeSettings
from tandem.uplink.yielding import Yielding
from tandem.vehicle.budget import DataBudget

# What a carrier counts beside the content.
_FRAMING = 1.06  # TLS, TCP and IP, and the acknowledgements
_REQUEST_BYTES = 1500
_HANDSHAKE_BYTES, _KEPT_OPEN_S = 7000, 15.0
_ENTRY_BYTES, _PAGE_ENTRIES = 350, 1000
_BURST_S = 0.02  # makes up for waits that overrun


class HeldError(StoreError):
    """The link may not be used for that now. Nothing is broken."""


class WaitingError(HeldError):
    """Uploads wait as they should: for the depot, or while another bridge does them."""


class Link:
    """The rate and the budget that all of a vehicle's traffic with its store shares. For any thread."""

    def __init__(
        self,
        settings: BridgeSettings,
        budget: DataBudget,
        at_depot: Callable[[], bool],
        stop: threading.Event,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.yielding = Yielding()
        self._settings = settings
        self._budget = budget
        self._at_depot = at_depot
        self._stop = stop
        self._clock = clock
        self._lock = threading.Lock()
        self._free_s = -math.inf  # when all that has been let through will have had its time

    def use(self, settings: BridgeSettings) -> None:
        """Keeps to other rates and shares from the next block on."""
        self._settings = settings

    def check(self, is_upload: bool, count: int = 0) -> None:
        """HeldError says why that many bytes may not be sent now."""
        if self._stop.is_set():
            raise HeldError("stopping")
        if self._at_depot():
            return
        if is_upload and self._settings.wait_for_depot:
            raise WaitingError(f"waiting for the depot's {self._settings.depot_interface}")
        left_bytes = self._budget.left_bytes - count
        if left_bytes <= 0:
            raise HeldError("data budget spent: nothing is sent until next month, unless monthly_budget_gb is raised")
        if is_upload and left_bytes <= (1 - self._settings.upload_share) * self._settings.monthly_budget_gb * 1e9:
            raise HeldError("data budget spent for uploads: the rest is kept for inference and updates (upload_share)")

    def request(self) -> None:
        """Accounts for a request's headers, and for the connection that it may need."""
        self.carry(_REQUEST_BYTES + _HANDSHAKE_BYTES * (self._clock() - self._free_s > _KEPT_OPEN_S))

    def carry(self, count: int) -> None:
        """Charges bytes, and waits for as long as they take at the rate."""
        count = math.ceil(count * _FRAMING)
        if self._at_depot():
            kbps = self._settings.depot_kbps
        else:
            kbps = self._settings.link_kbps
            self._budget.spend(count)
        with self._lock:
            now_s = self._clock()
            self._free_s = max(self._free_s, now_s - _BURST_S) + count / (125 * kbps * self.yielding.share)
            wait_s = self._free_s - now_s
        self._stop.wait(max(0.0, wait_s))


class PacedStore:
    """Another store, through a link. Uploads are held sooner than the rest: see `Link.check`."""

    def __init__(self, store: Store, link: Link, is_upload: bool = False) -> None:
        self.url = store.url
        self._store = store
        self._link = link
        self._is_upload = is_upload

    def put(self, key: str, content: bytes, pace: Pace | None = None) -> None:
        """Sends block by block, so that no inference request queues behind a whole segment."""

        def send(count: int) -> None:
            self._link.check(self._is_upload)  # the vehicle may have left the depot
            self._link.carry(count)
            if pace is not None:
                pace(count)

        self._begin(math.ceil(_FRAMING * (len(content) + _REQUEST_BYTES + _HANDSHAKE_BYTES)))
        self._store.put(key, content, send)

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """Waits after the bytes have come, so ask for a large object in pieces."""
        self._begin()
        content = self._store.get(key, start, count)
        self._link.carry(len(content))
        return content

    def entries(self, prefix: str) -> Iterator[Entry]:
        """Every object under a prefix, in the order of their keys."""
        self._begin()
        count, found = 0, self._store.entries(prefix)
        try:
            for entry in found:
                count += 1
                yield entry
        except GeneratorExit:  # the rest of the page has come all the same
            count += len(list(itertools.islice(found, -count % _PAGE_ENTRIES)))
            raise
        finally:
            self._link.carry(count * _ENTRY_BYTES)

    def delete(self, keys: Iterable[str]) -> None:
        """Removes those of the objects that exist."""
        for key in keys:
            self._begin()
            self._link.request()  # a bucket is asked whether it keeps versions
            self._store.delete([key])

    def _begin(self, count: int = 0) -> None:
        self._link.check(self._is_upload, count)
        self._link.request()
