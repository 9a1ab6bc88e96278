"""Runs the frame path on the real clock, link and model."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.link.client import GrpcTransport
from tandem.link.pacing import PacedLink
from tandem.link.transport import Completion
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps
from tandem.vehicle.budget import DataBudget
from tandem.vehicle.health import Health
from tandem.vehicle.outcome import Outcome
from tandem.vehicle.path import FramePath
from tandem.vehicle.settings import VehicleSettings

_LOG = logging.getLogger(__name__)
_MEASUREMENTS = 3
_SAVE_BUDGET_EVERY_S = 5.0


class Vehicle:
    """Answers camera frames. Any thread may call any method, but `publish` must not call `close`.

    `publish` is called from the vehicle's own threads: one call at a time, in the frames' order. One thread computes
    and another takes replies and keeps deadlines, so a long computation holds up no earlier frame.
    """

    def __init__(
        self, settings: VehicleSettings, requirements: Requirements, publish: Callable[[Outcome], None]
    ) -> None:
        """Loads, warms up and measures the model; TandemError if a setting, the bundle or the credentials are bad."""
        self._min_score = settings.min_score
        self._publish = publish
        self._publish_failed = False
        self._events: queue.SimpleQueue[Completion | None] = queue.SimpleQueue()  # None only wakes the thread
        self._frame_came = threading.Event()
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []
        self._path: FramePath | None = None
        self._budget: DataBudget | None = None
        self._has_edge = bool(settings.edge)
        transport = GrpcTransport(settings.edge, settings.credentials, self._events.put) if settings.edge else None
        if not settings.bundle:
            return
        self._model = Model(Bundle.open(settings.bundle), settings.threads)
        ladder = self._ladder(requirements)
        step_ms = self._measure(ladder)
        jobs: list[Callable[[], None]] = [lambda: self._compute(path)]
        link = None
        if transport is not None:
            ledger = Path(settings.state_folder).expanduser() / "data-budget.json"
            budget = self._budget = DataBudget(ledger, round(settings.monthly_budget_gb * 1e9))
            link = PacedLink(transport, budget, time.monotonic)
            jobs += [lambda: self._keep_time(path), lambda: self._save(budget)]
        path = FramePath(self._model, ladder, step_ms, link, time.monotonic, self._emit, settings.blind_after_ms)
        self._path = path
        self._threads = [threading.Thread(target=job, name="tandem-vehicle", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def submit(self, frame: Frame, context: object = None) -> None:
        """Hands over a frame and returns at once. Its deadline starts now; don't write to its image afterwards."""
        if self._path is not None and not self._closed.is_set():
            self._path.offer(frame, context)
            self._frame_came.set()

    def set_requirements(self, requirements: Requirements) -> None:
        """Applies from the next frame. On InputError the old ones stay. New graphs are warmed up in this call."""
        if self._path is not None:
            ladder = self._ladder(requirements)
            self._path.require(ladder, {} if self._path.has_measured(ladder) else self._measure(ladder))

    def health(self) -> Health:
        """OK, degraded or blind, with the cause and the counts."""
        if self._path is None:
            return Health("blind", "no model: set bundle to a folder that `tandem train` made")
        return self._path.health()

    def close(self) -> None:
        """Answers the frames that are left, locally if need be, and stops. Nothing is published afterwards."""
        self._closed.set()
        self._frame_came.set()
        self._events.put(None)
        for thread in self._threads:
            thread.join()
        if self._path is not None:
            self._path.close()
        if self._budget is not None:
            self._budget.save()

    def _ladder(self, requirements: Requirements) -> Ladder:
        return Ladder(self._model.manifest, self._model.bundle.profile, requirements, self._has_edge)

    def _measure(self, ladder: Ladder) -> dict[str, float]:
        # Other load only ever adds time, so the least is the truest. The live slowdown accounts for the load.
        # The picture is 720p, in blocks of random colour.
        image = np.random.default_rng(0).integers(0, 256, (36, 64, 3), np.uint8).repeat(20, 0).repeat(20, 1)
        runs = [measure_steps(self._model, ladder.rungs, image, rounds=1) for _ in range(_MEASUREMENTS)]
        return {step: min(run[step] for run in runs) for step in runs[0]}

    def _emit(self, outcome: Outcome) -> None:
        if isinstance(outcome.answer, Detections):
            outcome = replace(outcome, answer=outcome.answer[outcome.answer.scores >= self._min_score])
        try:
            self._publish(outcome)
        except Exception:  # the caller's fault with one frame must not cost the next ones
            if not self._publish_failed:
                _LOG.exception("Publishing frame %d failed. Later frames go on.", outcome.frame.index)
            self._publish_failed = True
        else:
            self._publish_failed = False

    def _compute(self, path: FramePath) -> None:
        while not self._closed.is_set():
            self._frame_came.wait()
            self._frame_came.clear()
            path.process()
            if self._has_edge:
                self._events.put(None)  # there may be a new deadline to keep

    def _keep_time(self, path: FramePath) -> None:
        while not self._closed.is_set():
            try:
                completion = self._events.get(timeout=path.tick())
            except queue.Empty:
                continue
            if completion is not None:
                path.receive(completion)

    def _save(self, budget: DataBudget) -> None:
        while not self._closed.wait(_SAVE_BUDGET_EVERY_S):
            budget.save()
