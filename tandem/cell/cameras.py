"""Each vehicle's tasks: when they come, and what its plan makes of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.cell.ledger import PLANNED, Tasks
from tandem.cell.settings import CellSettings
from tandem.cell.workload import Costs, Workload
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.policy.offers import growth
from tandem.policy.selector import GatedStrategy

_ABSENT = (0.0,) * PLANNED
_GROWTHS = np.array([growth(frames) for frames in range(256)])


class Plan(NamedTuple):
    """A strategy for every n-th frame, and a local one for the frames between: by default its exit."""

    strategy: Strategy
    every: int = 1
    between: Strategy | None = None


class Cameras:
    """Cameras tick at one rate, each with its own phase. They go through the profile's samples from their own start."""

    def __init__(self, workload: Workload, vehicles: int, random: np.random.Generator) -> None:
        self._workload = workload
        self.phases, offsets = random.random((vehicles, 2)).T
        self._offsets = (offsets * 2**30).astype(int)
        self.frame = 0  # the next
        self.streams = [""] * vehicles  # the strategy with memory that each sent last
        self.last_sent = np.full(vehicles, -np.inf)  # frames

    def shoot(self, plans: Sequence[Plan | None], new: Tasks, now_ms: float, settings: CellSettings) -> None:
        """Fills in an interval's arrivals and costs. A vehicle with no plan has no tasks."""
        frames = np.arange(self.frame, self.frame + len(new.sends))[:, None]
        new.arrived_at[:] = now_ms + (frames - self.frame + self.phases) * settings.period_ms
        table = self._table([plan.strategy if plan else None for plan in plans], settings)
        for field, row in zip(new, table, strict=False):
            field[:] = row
        for vehicle, plan in enumerate(plans):
            if plan and isinstance(plan.strategy, GatedStrategy):
                self._gate(plan.strategy, vehicle, frames[:, 0] + self._offsets[vehicle], new, settings)
        if any(plan and plan.every != 1 for plan in plans):
            self._pace(plans, frames + self._offsets, new, settings)
        if settings.tasks == "tandem" or table[Costs._fields.index("key_bytes")].any() or any(self.streams):
            self._follow(plans, frames, new)
        self.frame += len(frames)

    def has_begun(self, vehicle: int, settings: CellSettings) -> bool:
        """Each begins to offload at its own frame of the first second, or selectors with a pace would send in step."""
        if settings.frames > 1 or self.frame >= (second := math.ceil(settings.tasks_per_s)):  # plans are set apart
            return True
        return bool(self.frame >= (self._offsets[vehicle] - self._offsets[0]) % second)

    def _table(self, strategies: list[Strategy | None], settings: CellSettings) -> Array:
        """[field, vehicle]: the first fields of `Tasks`."""
        costs = self._workload.costs
        rows = [(*costs(each.name, each.exit, settings), each.wait_ms, 1.0) if each else _ABSENT for each in strategies]
        table: Array = np.array(rows) * (*_scales(settings), 1, 1)
        return table.T

    def _gate(self, strategy: GatedStrategy, vehicle: int, samples: Array, new: Tasks, settings: CellSettings) -> None:
        gates = self._workload.gates(strategy.name, strategy.exit, settings)
        if len(strategy.thresholds) <= max(gates.exits, default=-1):
            raise InputError(f"The strategy {strategy.name} passes more exits than it has thresholds. Give each one.")
        samples = samples % len(confidence := self._workload.confidence)
        is_sure = np.ones((len(samples), len(gates.costs)), bool)
        is_sure[:, :-1] = confidence[samples][:, gates.exits] >= [strategy.thresholds[each] for each in gates.exits]
        stops = is_sure.argmax(1)
        costs = (np.array(gates.costs) * _scales(settings))[stops].T
        costs[-2] *= gates.local_luck[samples, stops]
        costs[-1] *= gates.edge_luck[samples, stops]
        for field, column in zip(new, costs, strict=False):
            field[:, vehicle] = column

    def _pace(self, plans: Sequence[Plan | None], counts: Array, new: Tasks, settings: CellSettings) -> None:
        every = np.array([plan.every if plan else 1 for plan in plans])
        if every.min() < 1:
            raise InputError(f"A plan sends every {every.min()} frames. Give 1 or more.")
        is_between = counts % every > 0
        table = self._table([_between(plan) if plan else None for plan in plans], settings)
        for field, row in zip(new, table, strict=False):
            np.copyto(field, row, where=is_between)

    def _follow(self, plans: Sequence[Plan | None], frames: Array, new: Tasks) -> None:
        """A stream's payload grows with the frames since the last, and its first is a key frame."""
        sent = np.maximum.accumulate(np.concatenate([self.last_sent[None], np.where(new.sends, frames, -np.inf)]))
        has_sent, has_memory = (sent[-1] > self.last_sent).tolist(), (new.key_bytes.max(0) > 0).tolist()
        names = [plan.strategy.name if plan and kept else "" for plan, kept in zip(plans, has_memory, strict=True)]
        if any(has_memory):
            gaps = np.minimum(frames - sent[:-1], len(_GROWTHS) - 1).astype(int)
            is_key = (sent[:-1] == self.last_sent) & np.not_equal(names, self.streams)
            size = np.where(is_key, new.key_bytes, np.minimum(new.payload_bytes * _GROWTHS[gaps], new.key_bytes))
            np.copyto(new.payload_bytes, size, where=new.key_bytes > 0)
        self.streams = [now if did else was for now, was, did in zip(names, self.streams, has_sent, strict=True)]
        self.last_sent = sent[-1]


def _scales(settings: CellSettings) -> tuple[float, ...]:
    return Costs(1, settings.vehicle_scale, settings.vehicle_scale, settings.edge_scale, 1, 1, 1, 1)


def _between(plan: Plan) -> Strategy:
    return plan.between or Strategy(plan.strategy.exit, "local", plan.strategy.exit)
