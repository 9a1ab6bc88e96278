"""The learning loop, from top to bottom. Each step finds in the store what was done before, so any kill is safe."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.cloud import lineage
from tandem.cloud.chores import Chores, StoppedError
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.drives import human_pictures, replay_pictures
from tandem.cloud.labelling import BadSegmentError, Labelled, label_pictures, label_segment, prepare
from tandem.cloud.learning import Material, Outcome, learn
from tandem.cloud.ledger import DAY_S, Ledger, Window
from tandem.cloud.own_classes import own_classes
from tandem.cloud.reporting import report_on, save_report
from tandem.cloud.samples import Sample, draw, list_samples, read_sample, write_sample
from tandem.cloud.sampling import SAMPLERS, sampler_for
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import WindowReport, read_record, report_key
from tandem.cloud.windows import Part, amount
from tandem.cloud.workers import WorkerError, Workers, open_workers
from tandem.core.errors import InputError
from tandem.storage.opening import open_store
from tandem.storage.retention import keep_days
from tandem.storage.segment import MAX_BYTES
from tandem.storage.store import MissingError, Store, StoreError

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
        self._sampler = settings.sampler or SAMPLERS[0]
        sampler_for(self._sampler)
        self._bare_store = store or open_store(settings.store)  # a bucket is also told when to expire objects
        self.chores = Chores(self._bare_store, settings)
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
            self._start(ending)
            while True:
                try:
                    if self.chores.ledger.open or self._open_window():
                        self._finish_window()
                        continue
                    self.chores.idle()
                    if self._settings.once:
                        return
                except StoreError as error:
                    if self._settings.once:
                        raise
                    self.chores.outlast(error)

    def _start(self, ending: ExitStack) -> None:
        chores, settings = self.chores, self._settings
        self._human = human_pictures(settings.human, settings.human_labels)
        drives = replay_pictures(settings.replay, settings.replay_frames // 2)
        self._store.retried(partial(keep_days, self._bare_store, settings.keep_days))
        chores.lease.take(chores.sleep)
        chores.ledger = Ledger.read(self._store)
        ending.callback(chores.leave)
        workers = self._open_workers(settings.ray)
        ending.callback(workers.close)
        self._dispatch = Dispatch(workers, chores.wait, partial(prepare, settings.oracle))
        chores.poll()
        self._now("loading the oracle")
        self._oracle_classes = self._dispatch.warm_up()
        self._check_own_classes(self._given)
        if self._given:
            is_first = not any(each.promoted for each in self._publisher.published())
            self._publisher.publish(self._given, {})
            if is_first:
                self._promote(self._given.id)
        if drives:
            self._now(f"labelling {len(drives)} frames of the drives to replay")
        self._drives = self._dispatch.one(partial(label_pictures, drives, settings.oracle))
        chores.poll()

    def _open_window(self) -> bool:
        chores, settings = self.chores, self._settings
        spent_s = chores.ledger.spent_s
        if not chores.backlog.fills_a_window:
            self._now("waiting for uploads" if not settings.once else "done")
            return False
        if spent_s and spent_s + settings.labelling_s + settings.training_s > settings.day_share * DAY_S:
            self._now("waiting, since the day's compute budget is spent")
            return False
        window = chores.backlog.open_window(chores.ledger)
        for vehicle, skipped in window.skipped.items():
            _log.warning("To catch up, skipping the oldest %s from %s.", skipped.describe(), vehicle)
        return True

    def _finish_window(self) -> None:
        chores, window = self.chores, self.chores.ledger.open
        assert window is not None
        chores.save()
        report = read_record(self._store, report_key(window.number), WindowReport)
        published = {each.id for each in self._publisher.published()}
        if report is None or (report.summary.passed and report.summary.bundle not in published):
            samples = self._label(window)
            while (report := self._learn(window, samples)) is None:
                _log.warning("Video or a bundle that the candidate came from was withdrawn. Training again without it.")
        self._say(report.describe())
        if report.summary.passed and report.summary.bundle:
            self._promote(report.summary.bundle)
        chores.ledger.close(report.summary)
        chores.save()

    def _label(self, window: Window) -> list[Sample]:
        """Labels what the window still lacks. Returns all the store's samples."""
        chores, settings = self.chores, self._settings
        self._now(f"labelling window {window.number}, {amount(each.name for each in window.parts).describe()}")
        samples = list(list_samples(self._store, chores.unwanted()))
        done = {each.name.upload_key for each in samples} | window.set_aside.keys()
        parts = [each for each in window.parts if each.frames]
        good = lineage.in_good_standing(self._publisher.published())
        student = self._publisher.fetch(good[-1]) if good else None
        student = student and replace(student, parts={name: student.parts[name] for name in student.manifest.parts()})
        at_once = min(self._dispatch.workers.count(), len(parts))
        frame_s = settings.labelling_s * at_once / max(1, sum(each.frames for each in parts))

        def job_for(part: Part) -> Callable[[], Labelled] | None:
            try:
                content = self._store.get(part.name.upload_key, 0, MAX_BYTES + 1)
            except MissingError:
                return None
            except StoreError as error:
                chores.save()  # which raises, if it is the whole store that fails
                chores.set_aside(part.name, error)
                return None
            return partial(label_segment, content, part, settings.oracle, self._sampler, student, frame_s * part.frames)

        is_unwanted = chores.unwanted()
        lacking = [each for each in parts if each.name.upload_key not in done and not is_unwanted(each.name)]
        with chores.spending() as spent_s:
            for part, outcome in self._dispatch.each(lacking, job_for):
                if isinstance(outcome, BadSegmentError | WorkerError):
                    chores.set_aside(part.name, outcome)
                elif isinstance(outcome, Exception):
                    raise outcome
                elif not chores.unwanted()(part.name):
                    window.cut_short += outcome.is_cut_short
                    samples.append(
                        write_sample(self._store, part.name, window.number, outcome.pictures, settings.truth)
                    )
                    if chores.unwanted()(part.name):  # a `forget` may have listed the samples just before that
                        self._store.delete([samples.pop().key])
        window.labelling_s += spent_s()
        chores.save()
        return samples

    def _learn(self, window: Window, samples: Sequence[Sample]) -> WindowReport | None:
        """Trains, judges and publishes. None if what the candidate was made of has been withdrawn meanwhile."""
        chores = self.chores
        self._now(f"training on window {window.number}")
        material = self._material(window, samples)
        outcome: Outcome | Exception
        with chores.spending() as spent_s:
            try:
                outcome = self._dispatch.one(partial(learn, material, self._settings))
            except (InputError, WorkerError) as error:
                outcome = error
        is_unwanted, used = chores.unwanted(), {each.drive for each in (*material.new, *material.earlier)}
        parents = lineage.in_good_standing(self._publisher.published())[-1:]
        if parents != ([material.parent.id] if material.parent else []) or any(
            each.name.upload_key in used and is_unwanted(each.name) for each in samples
        ):
            return None
        report = report_on(window, material, outcome, spent_s())
        chores.save()
        if isinstance(outcome, Outcome) and self._settings.candidates:
            outcome.candidate.save(Path(self._settings.candidates).expanduser() / outcome.candidate.id)
        save_report(self._store, report)  # first, so that a restart knows which bundle to look for
        if isinstance(outcome, Outcome) and report.summary.passed:
            note = {"window": window.number, "parent": report.summary.parent, "ap50": report.summary.ap50}
            self._publisher.publish(outcome.candidate, note)
        return report

    def _material(self, window: Window, samples: Sequence[Sample]) -> Material:
        settings, store, fetch = self._settings, self._store, self._publisher.fetch
        is_unwanted, random = self.chores.unwanted(), np.random.default_rng([settings.seed, window.number])
        wanted = [each for each in samples if not is_unwanted(each.name)]
        new = [picture for each in wanted if each.window == window.number for picture in read_sample(store, each)]
        older = [each for each in wanted if each.window != window.number]
        room = settings.replay_frames - len(self._drives)
        held_out = draw(store, older, True, round(room * settings.held_out_share), random)
        earlier = [*self._drives, *held_out, *draw(store, older, False, room - len(held_out), random)]

        published = self._publisher.published()
        good = lineage.in_good_standing(published)
        parent = fetch(good[-1]) if good else None
        rivals = [fetch(each) for each in lineage.rivals(good, self._publisher.current(), settings.earlier_bundles)]
        teacher = fetch(lineage.founder(published, good[-1])) if self._check_own_classes(parent) else None
        return Material(new, earlier, self._human, parent, rivals, teacher, self._oracle_classes)

    def _check_own_classes(self, bundle: Bundle | None) -> tuple[str, ...]:
        own = own_classes(bundle.manifest.task.classes, self._oracle_classes) if bundle else ()
        if bundle and own and not self._settings.replay:
            raise InputError(
                f"The bundle {bundle.id} detects {', '.join(own)}, which the oracle doesn't know, and retraining "
                "would unlearn. Give images or a video that show them, with --replay PATH or replay:=PATH."
            )
        return own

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

    def _now(self, activity: str) -> None:
        if activity != self.chores.activity:
            self.chores.activity = activity
            self._say(f"{activity[0].upper()}{activity[1:]}. Backlog: {self.chores.backlog.amount.describe()}.")
