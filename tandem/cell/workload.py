"""What each strategy costs and earns, from any bundle's manifest and profile."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tandem.bundle.manifest import READ, Manifest, decoders
from tandem.bundle.profile import Profile
from tandem.cell.settings import CellSettings
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements


class Costs(NamedTuple):
    """One way through the network. Work is in MFLOP or in the profile's ms: the settings' scales make ms of it."""

    sends: float  # 0 or 1
    sending_work: float  # the vehicle's, until the request is ready
    vehicle_work: float  # all of it
    edge_work: float
    payload_bytes: float
    key_bytes: float  # 0 unless the codec has memory
    local_accuracy: float
    edge_accuracy: float


class Gates(NamedTuple):
    """The exits that a strategy passes, and then its own end."""

    exits: list[int]  # their places in `Workload.exits`
    costs: list[Costs]  # of stopping at each, and of going on to the end
    local_luck: Array  # [sample, stop]: the answer's correctness, over its mean
    edge_luck: Array


class Workload:
    """Share one among cells, since it keeps what it has worked out."""

    def __init__(self, manifest: Manifest, profile: Profile) -> None:
        if not profile.has_accuracy:
            raise InputError("The bundle's profile has no accuracies to simulate. Import the model with a drive.")
        self.manifest, self.profile = manifest, profile
        self.ladder = Ladder(manifest, profile, Requirements(), has_edge=True, on_road=False)
        self.exits = [each.name for each in self.ladder.exits]
        self.best_exit = max(self.exits[::-1], key=self._accuracy)
        flops = {step: graph.flops / 1e6 for step, graph in manifest.graphs.items()}
        self._work = {"flops": flops, "measured": profile.step_ms}
        self._costs: dict[tuple[str, ...], Costs] = {}
        self._gates: dict[tuple[str, ...], Gates] = {}
        self._lucks: dict[tuple[str, ...], Array] = {}
        self._tail_scales: dict[str, dict[str, float]] = {}
        self._step_ms: tuple[tuple[str, float], dict[str, float]] = ("", 0.0), {}

    @cached_property
    def confidence(self) -> Array:
        """[sample, exit]; InputError if the profile has none."""
        measured = [self.profile.strategies[each] for each in self.exits]
        if not (samples := min(min(len(each.confidence), len(each.correctness)) for each in measured)):
            raise InputError("Thresholds need each frame's confidence, and the profile has none. Train it anew.")
        return np.array([each.confidence[:samples] for each in measured]).T.copy()

    def costs(self, name: str, exit_name: str, settings: CellSettings) -> Costs:
        """Those of a strategy, with the exit that stands in for it if the tasks are Tandem's."""
        if (key := (name, exit_name, settings.tasks, settings.times)) not in self._costs:
            self._costs[key] = self._way(self.manifest.strategy(name), exit_name, [], [], settings)
        return self._costs[key]

    def gates(self, name: str, exit_name: str, settings: CellSettings) -> Gates:
        """The same, for a strategy that runs each exit on its way, and stops at one that is confident."""
        if (key := (name, exit_name, settings.tasks, settings.times)) not in self._gates:
            self._gates[key] = self._gated(self.manifest.strategy(name), exit_name, settings)
        return self._gates[key]

    def step_ms(self, settings: CellSettings) -> dict[str, float]:
        """The time of each of the vehicle's steps."""
        if (key := (settings.times, scale := settings.vehicle_scale)) != self._step_ms[0]:
            work = self._work[settings.times]
            self._step_ms = key, {step: work.get(step, 0.0) * scale for step in self.ladder.steps}
        return self._step_ms[1]

    def edge_scales(self, settings: CellSettings) -> dict[str, float]:
        """By tail, the edge's usual work time over the profile's."""
        if settings.times not in self._tail_scales:
            ratios: dict[str, list[float]] = {}
            for each in self.ladder.rungs:
                if each.tail and (edge_ms := self.profile.strategies[each.name].edge_ms):
                    work = self._sum(self.manifest.edge_steps(each), settings)
                    ratios.setdefault(each.tail, []).append(work / edge_ms)
            self._tail_scales[settings.times] = {tail: statistics.median(each) for tail, each in ratios.items()}
        return {tail: ratio * settings.edge_scale for tail, ratio in self._tail_scales[settings.times].items()}

    def _way(
        self, rung: Strategy, stand_in: str, near: list[str], far: list[str], settings: CellSettings, end: str = ""
    ) -> Costs:
        """`near` and `far` are the exits that are tried on the vehicle and the edge. The edge may stop at an `end`."""
        manifest, measured = self.manifest, self.profile.strategies[rung.name]
        tried = [step for each in near for step in manifest.vehicle_steps(manifest.strategy(each))]
        if rung.codec is None or rung.tail is None:
            work = self._sum(tried + manifest.vehicle_steps(rung), settings)
            return Costs(0, work, work, 0.0, 0.0, 0.0, measured.accuracy, 0.0)
        if stand_in not in self.exits:
            raise InputError(f"The bundle has no exit {stand_in!r}. Choose one of: {', '.join(self.exits)}.")
        sending = tried + manifest.sending_steps(rung)
        beside = manifest.vehicle_steps(manifest.strategy(stand_in)) if settings.tasks == "tandem" else []
        codec = manifest.codecs[rung.codec]
        given = [codec.source, *decoders(codec)]
        remote = [f"decode:{rung.codec}", *decoders(codec).values(), READ]
        remote += [step for each in (*far, end or rung.tail) for step in manifest.graphs_for(each, given)]
        # No profile says what a codec costs an earlier exit, so it is taken to cost the same share as at the tail.
        kept = measured.accuracy / (self._accuracy(rung.tail) or 1.0) if end and rung.tail in self.exits else 1.0
        return Costs(
            sends=1,
            sending_work=self._sum(sending, settings),
            vehicle_work=self._sum(sending + beside, settings),
            edge_work=self._sum(remote, settings),
            payload_bytes=measured.bytes,
            key_bytes=max(measured.key_bytes, measured.bytes) if manifest.has_memory(rung) else 0.0,
            local_accuracy=self._accuracy(stand_in),
            edge_accuracy=self._accuracy(end) * kept if end else measured.accuracy,
        )

    def _gated(self, rung: Strategy, stand_in: str, settings: CellSettings) -> Gates:
        manifest, last = self.manifest, rung.tail or rung.name
        on_vehicle = {*(manifest.sending_steps(rung) or manifest.vehicle_steps(rung))}
        on_edge = on_vehicle | {*manifest.edge_steps(rung)}
        earlier = self.exits[: self.exits.index(last)] if last in self.exits else self.exits
        near = [each for each in earlier if on_vehicle.issuperset(manifest.graphs[each].inputs)]
        far = [each for each in earlier if each not in near and on_edge.issuperset(manifest.graphs[each].inputs)]
        costs = [self._way(manifest.strategy(each), each, near[:at], [], settings) for at, each in enumerate(near)]
        costs += [self._way(rung, stand_in, near, far[:at], settings, each) for at, each in enumerate(far)]
        costs.append(self._way(rung, stand_in, near, far, settings))
        local = (*near, *[stand_in if rung.tail else rung.name] * (len(far) + 1))
        edge = (*near, *far, last if last in self.exits else rung.name)
        return Gates([self.exits.index(each) for each in near + far], costs, self._luck(local), self._luck(edge))

    def _luck(self, names: tuple[str, ...]) -> Array:
        if names not in self._lucks:
            luck = np.ones((samples := len(self.confidence), len(names)))
            for column, name in zip(luck.T, names, strict=True):
                correctness = np.array(self.profile.strategies[name].correctness[:samples])
                if len(correctness) == samples and correctness.any():
                    column[:] = correctness / correctness.mean()
            self._lucks[names] = luck
        return self._lucks[names]

    def _accuracy(self, name: str) -> float:
        return self.profile.strategies[name].accuracy

    def _sum(self, steps: Iterable[str], settings: CellSettings) -> float:
        return sum(self._work[settings.times].get(step, 0.0) for step in dict.fromkeys(steps))
