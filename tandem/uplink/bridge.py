"""A vehicle's traffic with its store: uploads, updates and its status, each on a thread."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tandem.core.errors import InputError, TandemError
from tandem.storage.opening import open_store
from tandem.updates.following import Follower
from tandem.uplink.depot import Depot
from tandem.uplink.pacing import HeldError, Link, PacedStore, WaitingError
from tandem.uplink.settings import BridgeSettings
from tandem.uplink.spool import Spool
from tandem.uplink.uploading import Uploader
from tandem.vehicle.budget import DataBudget

_LOG = logging.getLogger(__name__)
_LOOK_EVERY_S = 0.5
_HELD_S = 5.0
_FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 60.0
_PARTING_S = 1.0  # a call that takes longer to end is safe to abandon


class Chore(threading.Thread):
    """Repeats a job, sooner when it says that there is more to do, and ever more slowly while it fails."""

    def __init__(self, name: str, job: Callable[[], object], period_s: float, stop: threading.Event) -> None:
        super().__init__(name=name, daemon=True)
        self.fault: Exception | None = None  # of the newest try
        self.failures = 0
        self._job = job
        self._period_s = period_s
        self._stopping = stop

    def run(self) -> None:
        """Goes on until the stop."""
        wait_s, retry_s = 0.0, _FIRST_RETRY_S
        while not self._stopping.wait(wait_s):
            try:
                wait_s = 0.0 if self._job() is True else self._period_s
                self.fault, retry_s = None, _FIRST_RETRY_S
            except (TandemError, OSError) as error:
                if isinstance(error, HeldError):
                    wait_s = _HELD_S
                else:
                    if retry_s == _FIRST_RETRY_S and not self._stopping.is_set():
                        _LOG.warning("The %s will be tried again. %s", self.name, error)
                    self.failures += 1
                    wait_s, retry_s = retry_s, min(2 * retry_s, max(_LAST_RETRY_S, self._period_s))
                self.fault = error


class Bridge:
    """Starts at once, whether or not the store can be reached. InputError if a setting can't be used."""

    def __init__(self, settings: BridgeSettings) -> None:
        if settings.wait_for_depot and not settings.depot_interface:
            raise InputError("wait_for_depot needs depot_interface. Name the Wi-Fi's, such as wlan0.")
        store = open_store(settings.store)
        self.vehicle = settings.vehicle()
        self.budget = DataBudget(settings.state_path / "data-budget.json", round(settings.monthly_budget_gb * 1e9))
        self._stop = threading.Event()
        depot = Depot(settings.depot_interface, getattr(store, "host", None))
        self.link = Link(settings, self.budget, depot.is_reached, self._stop)
        self._spool = Spool(settings.state_path, self.vehicle)
        self.uploader = Uploader(self._spool, store, self.link, settings.keep_days)
        jobs: dict[str, tuple[Callable[[], object], float]] = {"uploads": (self.uploader.step, _LOOK_EVERY_S)}
        if settings.credentials:
            credentials = Path(settings.credentials).expanduser()
            follower = Follower(PacedStore(store, self.link), credentials, settings.state_path)
            jobs |= {"updates": (follower.poll, settings.update_every_s), "reports": (follower.report, _LOOK_EVERY_S)}
        self.chores = [
            Chore(name, partial(self._alone, job), period_s, self._stop) for name, (job, period_s) in jobs.items()
        ]
        for chore in self.chores:
            chore.start()

    def close(self) -> None:
        """Breaks off what is on its way. The next start takes it up."""
        self._stop.set()
        for chore in self.chores:
            chore.join(_PARTING_S)
        self._spool.release()
        self.budget.save()

    def _alone(self, job: Callable[[], object]) -> object:
        """Each camera's launch starts a bridge, and together they must keep to one rate limit."""
        if not self._spool.claim():
            raise WaitingError("standing by for this vehicle's other cloud bridge")
        return job()
