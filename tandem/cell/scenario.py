"""The cell in which a fleet's selectors are compared on a detector."""

import statistics

from tandem.cell.settings import REAL, CellSettings
from tandem.cell.workload import Workload
from tandem.core.errors import InputError

FLEETS = (10, 50, 200)
WARM_UP_S = 8  # before which nothing is scored, since every vehicle starts with no estimates


def overloaded(workload: Workload, vehicles: int, offered: float = 1.5) -> CellSettings:
    """`REAL`, with a decision for each frame, and an edge that is `offered` so many times the work that it can do.

    What is offered is every frame of every vehicle, sent to the most accurate tail, at the median time of that tail's
    requests. The edge has the nearest whole number of the profile's workers, and their speed makes up the rest. The
    uplink is the same for any fleet, since a mast doesn't grow with it. To load one edge with other fleets, change
    `vehicles` in the result.
    """
    rungs, measured = [each for each in workload.ladder.rungs if each.tail], workload.profile.strategies
    if not rungs:
        raise InputError("The bundle has no strategy that offloads, so it needs no edge. Give one that has.")
    tail = max(rungs, key=lambda each: measured[each.name].accuracy).tail
    work_ms = statistics.median(
        workload.costs(each.name, each.exit, REAL).edge_work for each in rungs if each.tail == tail
    )
    capacity = vehicles * work_ms / REAL.period_ms / offered
    workers = max(1, round(capacity))
    return REAL.changed(vehicles=vehicles, interval_s=0, edge_workers=workers, edge_speed=capacity / workers)
