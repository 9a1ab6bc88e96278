"""Runs selectors in a cell."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tandem.cell.cameras import Plan
from tandem.cell.simulator import Cell, Interval
from tandem.core.errors import InputError
from tandem.core.strategy import Strategy
from tandem.policy.selector import Observation, Selector

_LONGEST_PAUSE_MS = 10_000.0  # a selector that wouldn't send after this doesn't send

Plans = Sequence[Strategy | Plan | None]


@dataclass(frozen=True, slots=True)
class Run:
    """What happened in a cell."""

    intervals: Interval  # each is [interval, vehicle]
    strategies: Counter[str]  # for how many of the vehicles' intervals each was chosen

    def means(self, start: int = 0) -> dict[str, float]:
        """Each figure over all the tasks from that interval on. `tasks`, `calls` and `edge_load` are the fleet's."""
        part = Interval(*(each[start:] for each in self.intervals))
        weights = dict.fromkeys(Interval._fields, part.tasks)
        weights["link_ms"] = weights["queue_ms"] = part.calls
        means = {
            name: float((each * weights[name]).sum() / max(weights[name].sum(), 1))
            for name, each in part._asdict().items()
        }
        counts = {"tasks": float(part.tasks.sum()), "calls": float(part.calls.sum())}
        return means | counts | {"edge_load": float(part.edge_load.sum(1).mean())}


def run(
    cell: Cell, selectors: Sequence[Selector], intervals: int, before: Callable[[Cell, int], None] | None = None
) -> Run:
    """Runs a selector for each vehicle. `before` gets each interval's number, and may change the cell."""
    return play(cell, lambda each: plans_of(each, selectors), intervals, before)


def play(
    cell: Cell, decide: Callable[[Cell], Plans], intervals: int, before: Callable[[Cell, int], None] | None = None
) -> Run:
    """The same, for what decides for the whole fleet at once."""
    if intervals < 1:
        raise InputError(f"A run has {intervals} intervals. Give 1 or more.")
    results, strategies = [], Counter[str]()
    for number in range(intervals):
        if before:
            before(cell, number)
        results.append(cell.step(plans := decide(cell)))
        chosen = (plan for plan, here in zip(plans, cell.present.tolist(), strict=True) if plan and here)
        strategies.update((each.strategy if isinstance(each, Plan) else each).name for each in chosen)
    return Run(Interval(*np.array(results).swapaxes(0, 1)), strategies)


def plans_of(cell: Cell, selectors: Sequence[Selector]) -> Plans:
    """What each vehicle's selector would do in the next interval."""
    if len(selectors) != cell.settings.vehicles:
        raise InputError(f"The cell has {cell.settings.vehicles} vehicles. Give a selector for each.")
    asked = zip(selectors, cell.observations(), cell.present.tolist(), strict=True)
    if cell.settings.tasks == "paper" or cell.settings.frames == 1:
        return [selector.choose(seen) if here else None for selector, seen, here in asked]
    return [held_plan(selector, seen) if here else None for selector, seen, here in asked]


def held_plan(selector: Selector, seen: Observation) -> Plan:
    """How a selector would treat a run of frames: it is asked how long after a sent frame it would send the next."""
    frame_ms = seen.frame_interval_ms
    away_ms = seen.link_ms + seen.edge_queue_ms

    def after(frames: int) -> Strategy:
        since_ms = frames * frame_ms
        due_ms = (away_ms - since_ms) % since_ms if away_ms > since_ms else math.inf
        return selector.choose(replace(seen, since_sent_ms=since_ms, due_ms=due_ms))

    if (between := after(1)).kind != "local":
        return Plan(between)
    too_soon, every, strategy = 1, 2, after(2)
    if strategy.kind == "local":
        too_soon, every = 2, max(math.ceil(_LONGEST_PAUSE_MS / frame_ms), 3)
        if (strategy := after(every)).kind == "local":
            return Plan(strategy)
    while every - too_soon > 1:
        tried = min(2 * too_soon, (too_soon + every) // 2)
        if (answer := after(tried)).kind == "local":
            too_soon = tried
        else:
            every, strategy = tried, answer
    return Plan(strategy, every, between)
