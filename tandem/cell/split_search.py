"""Algorithm 2 of Rauch and Gazda's split DQN: which of some strategies has the lowest latency in a cell."""

from collections.abc import Iterable
from typing import NamedTuple

from tandem.cell.running import run
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.core.strategy import Strategy
from tandem.policy.choice import selector_for
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements

SEARCH_SEED = 1 << 20  # clear of those on which studies score


class Trial(NamedTuple):
    """Means over a run in which every vehicle used one strategy."""

    strategy: Strategy
    latency_ms: float
    drop_share: float


def search_splits(
    workload: Workload, settings: CellSettings, strategies: Iterable[Strategy], intervals: int
) -> list[Trial]:
    """The quickest first, and of equals the earlier. All meet the same arrivals and channels."""
    trials = []
    for each in strategies:
        ladder = Ladder(
            workload.manifest, workload.profile, Requirements(strategy=each.name), has_edge=True, on_road=False
        )
        selectors = [selector_for(ladder)] * settings.vehicles
        means = run(Cell(workload, settings, SEARCH_SEED), selectors, intervals).means()
        trials.append(Trial(each, means["latency_ms"], means["dropped"]))
    return sorted(trials, key=lambda each: each.latency_ms)
