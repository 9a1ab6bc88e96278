"""The learning loop, from top to bottom. Each step finds in the store what was done before, so any kill is safe."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tandem.bundle.folder import Bundle
from tandem.cloud import lineage
from tandem.cloud.chores import Chores, StoppedError
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.drives import human_pictures, replay_pictures
from tandem.cloud.labelling import label_pictures, prepare
from tandem.cloud.ledger import DAY_S, Ledger, Window
from tandem.cloud.provided import Provided, check_fit
from tandem.cloud.sampling import SAMPLERS, sampler_for
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import WindowReport, read_record, report_key
from tandem.cloud.window_labelling import label_window
from tandem.cloud.window_learning import learn_window
from tandem.cloud.workers import Workers, open_workers
from tandem.core.errors import InputError
from tandem.storage.opening import open_store
from tandem.storage.retention import keep_days
from tandem.storage.store import Store, StoreError

_SLOWEST_LABEL_S = 10  # for one frame

_log = logging.getLogger(__name__)


class Loop:
    """Making one checks the settings. `say` is told of progress; faults go to the log."""

    def __init__(
        self,
        settings: CloudSettings,
        say: Callable[[str], object],
        store: Store | None = None,
        workers: Callable[[str], Workers] = open_workers,
    ) -> None:
        self._settings, self._say, self._open_workers = settings, say, workers
        sampler_for(settings.sampler or SAMPLERS[0])
        self._bare_store = store or open_store(settings.store)  # a bucket is also told when to expire objects
        self.chores = Chores(self._bare_store, settings, say)
        self._store, self._publisher = self.chores.store, self.chores.publisher
        self._given = Bundle.open(settings.bundle, weights=True) if settings.bundle else None
        if self._given and self._given.manifest.task.kind != "detect":
            raise InputError(f"The bundle {settings.bundle} is no detector. The loop retrains only detectors.")
        if settings.candidates:  # fails now, not after a window's training
            Path(settings.candidates).expanduser().mkdir(parents=True, exist_ok=True)

    def stop(self) -> None:
        """Makes `run` return soon. For any thread."""
        self.chores.stop.set()

    def run(self) -> None:
        """Until it is stopped or, with `once`, has nothing left that it may do."""
        with suppress(StoppedError), ExitStack() as ending:
            if not self._start(ending):
                self.chores.idle()
                return
            while True:
                try:
                    if self._is_window_due():
                        self._finish_window(self.chores.ledger.open or self._open_window())
                        continue
                    self.chores.idle()
                    if self._settings.once:
                        return
                except StoreError as error:
                    if self._settings.once:
                        raise
                    self.chores.outlast(error)

    def _start(self, ending: ExitStack) -> bool:
        """False for a single run with nothing to do, which so never loads the oracle."""
        chores, settings = self.chores, self._settings
        human = human_pictures(settings.human, settings.human_labels)
        drives = replay_pictures(settings.replay, settings.replay_labels, settings.replay_frames // 2)
        self._store.retried(partial(keep_days, self._bare_store, settings.keep_days))
        chores.lease.take(chores.sleep)
        chores.ledger = Ledger.read(self._store)
        ending.callback(chores.leave)
        chores.poll()
        if settings.once and not (self._is_given_due() or self._is_window_due()):
            return False
        workers = self._open_workers(settings.ray)
        ending.callback(workers.close)
        self._dispatch = Dispatch(workers, chores.wait, partial(prepare, settings.oracle), settings.hang_s)
        chores.now("loading the oracle")
        provided = Provided(drives, human, self._dispatch.warm_up())
        check_fit(self._first_parent(), provided, self._dispatch, settings)
        if self._given:
            self._publish(self._given)
        if drives:
            chores.now(f"labelling {len(drives)} frames of the drives to replay")
        job = partial(label_pictures, drives, settings.oracle)
        self._provided = replace(provided, drives=self._dispatch.one(job, _SLOWEST_LABEL_S * len(drives)))
        chores.poll()
        return True

    def _is_given_due(self) -> bool:
        """Whether the given bundle has yet to be published, or promoted."""
        if self._given is None:
            return False
        promoted = {each.id: each.promoted for each in self._publisher.published()}
        return self._given.id not in promoted or (self._settings.promote and not any(promoted.values()))

    def _first_parent(self) -> Bundle | None:
        """The parent, once the given bundle is published."""
        published = self._publisher.published()
        good = lineage.in_good_standing(published)
        if self._given and (good[-1:] == [self._given.id] or self._given.id not in {each.id for each in published}):
            return self._given
        return self._publisher.fetch(good[-1]) if good else None

    def _publish(self, given: Bundle) -> None:
        before = self._publisher.published()
        self._publisher.publish(given, {})
        if not any(each.promoted for each in before):
            self._promote(given.id)
        elif given.id not in {each.id for each in before}:
            self._say(
                f"Published {given.id}, which the next candidates build on. The vehicles keep their bundles. "
                f"To release it, run: tandem fleet promote FLEET {given.id}"
            )

    def _is_window_due(self) -> bool:
        chores, settings = self.chores, self._settings
        spent_s = chores.ledger.spent_s
        if chores.ledger.open:
            return True
        if not chores.backlog.fills_a_window:
            chores.now("waiting for uploads" if not settings.once else "done")
            return False
        if spent_s and spent_s + settings.labelling_s + settings.training_s > settings.day_share * DAY_S:
            chores.now("waiting, since the day's compute budget is spent")
            return False
        return True

    def _open_window(self) -> Window:
        window = self.chores.backlog.open_window(self.chores.ledger)
        for vehicle, skipped in window.skipped.items():
            _log.warning("To catch up, skipping the oldest %s from %s.", skipped.describe(), vehicle)
        return window

    def _finish_window(self, window: Window) -> None:
        chores = self.chores
        chores.save()
        report = read_record(self._store, report_key(window.number), WindowReport)
        published = {each.id for each in self._publisher.published()}
        if report is None or (report.summary.passed and report.summary.bundle not in published):
            samples = label_window(window, chores, self._dispatch, self._settings)
            learn = partial(learn_window, window, samples, self._provided, chores, self._dispatch, self._settings)
            while (report := learn()) is None:
                _log.warning("Video or a bundle that the candidate came from was withdrawn. Training again without it.")
        self._say(report.describe())
        if report.summary.passed and report.summary.bundle:
            self._promote(report.summary.bundle)
        chores.ledger.close(report.summary)
        chores.save()

    def _promote(self, bundle_id: str) -> None:
        """If that was asked for, and once only: a bundle that a person took back stays so."""
        published = self._publisher.published()
        if bundle_id not in lineage.in_good_standing(published) or self._publisher.find(bundle_id).promoted:
            return
        if self._settings.promote:
            self._publisher.promote(bundle_id)
            self._say(f"Promoted {bundle_id} to all vehicles.")
        else:
            self._say(f"Published {bundle_id}. To release it, run: tandem fleet promote FLEET {bundle_id}")
