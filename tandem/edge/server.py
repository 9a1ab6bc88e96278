"""The server that vehicles call: its parts, its start and its stop."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from tandem.core.errors import InputError, not_installed
from tandem.edge import gpu
from tandem.edge.admission import Admission
from tandem.edge.census import Census
from tandem.edge.coach import Coach
from tandem.edge.desk import Desk
from tandem.edge.lanes import Lanes
from tandem.edge.listener import Listener, on_loop
from tandem.edge.pretrained import PretrainedModel
from tandem.edge.rollout import Rollout
from tandem.edge.settings import EdgeSettings
from tandem.edge.streams import Streams
from tandem.edge.survey import Survey, take_survey
from tandem.edge.tails import Tails, open_bundles
from tandem.edge.tally import EdgeStats, Tally
from tandem.link.address import Address
from tandem.link.credentials import credentials_for
from tandem.link.wire import Status
from tandem.training.settings import DEFAULT_ORACLE

if TYPE_CHECKING:
    from tandem.edge.metrics import Metrics

_STOP_PATIENCE_S = 3.0  # for a store that hangs
_FIRST_POLL_S = 10.0
_TIDY_S = 0.25


class EdgeServer:
    """Finishes requests for many vehicles. It can be started once."""

    def __init__(self, settings: EdgeSettings, on_gpu: gpu.OnGpu = gpu.on_gpu) -> None:
        """Checks the settings, and warms the bundles up; TandemError if any is bad."""
        self._settings = settings
        self._address = Address.parse(settings.listen, "listen")
        self._credentials = credentials_for(self._address, settings.credentials, "edge")
        self._metrics = _metrics_for(settings)
        self._pretrained = _pretrained_for(settings)
        if settings.store and not settings.credentials:
            raise InputError("Releases can't be checked without credentials. Name the fleet's folder `edge`.")
        if not (settings.bundle or settings.store or self._pretrained):
            raise InputError("The edge has nothing to serve. Set bundle, store or pretrained.")
        own = open_bundles(settings.bundle) if settings.bundle else []
        self._tails = Tails(own, settings.workers, settings.threads, on_gpu)
        self._rollout = Rollout(settings, self._tails.serve) if settings.credentials else None
        self._tally = self._metrics or Tally()
        self._admission = Admission(self._credentials, self._revoked, self._tally)
        self._lanes = Lanes(settings, self._tails, self._pretrained, self._tally.count_batch)
        self._streams = Streams()
        self._census = Census()
        self._coach = Coach(settings, self._survey) if settings.store and settings.policy_every_s else None
        self._started = ExitStack()
        self.port = self._address.port  # where that is 0, `start` sets the one that the system chose
        self.metrics_port: int | None = None

    @property
    def bundle_ids(self) -> tuple[str, ...]:
        """The bundles that it serves now."""
        return self._tails.bundle_ids

    def start(self) -> None:
        """Returns once vehicles can call; InputError if an address can't be had. The pretrained model comes later."""
        closed, rollout = threading.Event(), self._rollout
        with ExitStack() as started:
            if self._metrics is not None:
                self.metrics_port = self._metrics.start(self._lanes, self._streams, self._revoked)
                started.callback(self._metrics.stop)
            listener = on_loop(self._listen())
            self.port, jobs = listener.port, self._lanes.work()
            if rollout is not None:
                jobs += [partial(rollout.watch_revocations, closed), partial(rollout.follow, closed)]
            if self._coach is not None:
                jobs.append(partial(self._coach.follow, closed))
            for job in jobs:
                started.callback(_run(job).join, _STOP_PATIENCE_S)
            started.callback(self._lanes.close)
            started.callback(closed.set)
            if rollout is not None:
                rollout.has_polled.wait(_FIRST_POLL_S)  # a vehicle may have been revoked while the edge was down
            tidying = on_loop(self._open(listener))
            started.callback(lambda: on_loop(self._close(listener, tidying)))
            self._started = started.pop_all()

    def stop(self) -> None:
        """Gives the calls in progress a second to end, and frees the ports."""
        self._started.close()

    def stats(self) -> EdgeStats:
        """The counts and the load."""
        replies, queues = self._tally.replies, self._lanes.queues().values()
        return EdgeStats(
            answered=replies[Status.ANSWERED],
            skipped=replies[Status.SKIPPED],
            refused=replies[Status.UNKNOWN_TAIL] + replies[Status.MALFORMED] + self._tally.revoked_calls,
            keys_wanted=replies[Status.KEY_WANTED],
            queued=sum(map(len, queues)),
            load=round(max(each.load() for each in queues), 2),
            vehicles=self._tally.vehicles(),
            streams=len(self._streams),
            last_refusal=self._tally.last_refusal,
            pretrained=self._pretrained.state if self._pretrained else "",
            release_fault=self._rollout.fault if self._rollout else "",
            policy=self._coach.state if self._coach else "",
            policy_fault=self._coach.fault if self._coach else "",
        )

    def describe(self) -> str:
        """What it serves now, and to whom; InputError if its only model has failed to load."""
        models = list(self.bundle_ids)
        if (model := self._pretrained) is not None:
            if model.has_failed_to_load and not (self._settings.bundle or self._settings.store):
                raise InputError(f"The edge has nothing to serve, since {model.name} can't be loaded. {model.fault}")
            models.append(f"{model.name} ({model.state.partition(':')[0]})")
        whom = "enrolled vehicles, over mutual TLS" if self._credentials else "this machine only"
        metrics = f" Metrics are on port {self.metrics_port}." if self._metrics else ""
        policy = f" Fleet policy: {self._coach.state}." if self._coach and self._census.has_reports else ""
        return f"Serving {', '.join(models) or 'no bundle yet'} on port {self.port} to {whom}.{metrics}{policy}"

    def _revoked(self) -> frozenset[str]:
        return self._rollout.revoked if self._rollout else frozenset()

    def _survey(self) -> Survey | str:
        return on_loop(take_survey(self._census, self._tails, self._lanes, self._settings))

    async def _listen(self) -> Listener:
        desk = Desk(self._lanes, self._streams, self._tally, self._census if self._rollout else None)
        return Listener(desk, self._admission, self._address)

    async def _open(self, listener: Listener) -> asyncio.Task[None]:
        async def keep_tidy() -> None:
            while True:
                await asyncio.sleep(_TIDY_S)
                await self._tidy(listener)

        await self._tidy(listener)
        await listener.start()
        return asyncio.create_task(keep_tidy())

    async def _tidy(self, listener: Listener) -> None:
        self._streams.expire()
        self._tally.expire()
        self._admission.take_renewal()
        if any(each.batched for each in self._tails.by_id.values()):
            await self._streams.use_processes()
        await listener.show_health(self._lanes.can_serve())

    async def _close(self, listener: Listener, tidying: asyncio.Task[None]) -> None:
        tidying.cancel()
        await listener.stop()
        self._streams.close()


def _metrics_for(settings: EdgeSettings) -> Metrics | None:
    if not settings.metrics:
        return None
    try:
        from tandem.edge.metrics import Metrics
    except ModuleNotFoundError as error:
        raise not_installed(error, "edge") from error
    return Metrics(settings.metrics, settings.credentials)


def _pretrained_for(settings: EdgeSettings) -> PretrainedModel | None:
    name = settings.pretrained or ("none" if settings.bundle else DEFAULT_ORACLE)
    spare_cores = len(os.sched_getaffinity(0)) - settings.workers * settings.threads
    return None if name == "none" else PretrainedModel(name, max(settings.threads, spare_cores), settings.queue_limit)


def _run(job: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=job, name="tandem-edge", daemon=True)
    thread.start()
    return thread
