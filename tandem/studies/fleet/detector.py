"""The detector's part of the report: an overloaded edge, and the vehicles that one edge serves."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tandem.cell.scenario import WARM_UP_S
from tandem.core.frame import Array
from tandem.reports.charts import Axis
from tandem.reports.page import Block, Plot, Table
from tandem.studies.display import ACCURACY, DROPPED, LATENCY, Figure, methods_table, sweep_chart
from tandem.studies.fleet.experiments import BASELINES
from tandem.studies.fleet.methods import TEAM
from tandem.studies.fleet.study import Study
from tandem.studies.fleet.views import Methods, best_of
from tandem.studies.intervals import Estimate, estimate, ratio
from tandem.studies.measured import DETECTOR
from tandem.studies.rows import Rows

_FIGURES = (ACCURACY, LATENCY._replace(digits=0), DROPPED, Figure("edge_load", "Edge asked, %", 0, 100))
_VEHICLES = Axis("vehicles", log=True)


class Served(NamedTuple):
    """The most vehicles with which a method keeps an accuracy. A run that never crosses it counts at an end."""

    vehicles: Estimate
    is_more: bool  # some run keeps it with the largest fleet
    is_fewer: bool  # some run misses it with every fleet

    def shown(self) -> str:
        """With what is known beyond the sweep's ends."""
        if self.is_more == self.is_fewer:
            return self.vehicles.shown(1)
        return f"{self.vehicles.mean:.1f} or {'more' if self.is_more else 'fewer'}"


class Capacity(NamedTuple):
    """What each method serves at one accuracy."""

    accuracy: float
    served: dict[str, Served]


def gap_closed(methods: Methods) -> tuple[str, Estimate | None]:
    """The better of `auto` and `best_fixed`, and the share that `tandem` closes of any gap from it to `bound`."""
    rival = best_of(methods, ("auto", "best_fixed"))
    ours, theirs, ceiling = (methods[name].runs("accuracy") for name in ("tandem", rival, "bound"))
    return rival, ratio(ours - theirs, ceiling - theirs) if (ceiling - theirs).mean() > 1e-9 else None


def capacities(rows: Rows) -> list[Capacity]:
    """At the accuracy of the paper's best baseline on the edge's own fleet, and halfway down to the vehicle's."""
    if not (sweep := rows.where(experiment="capacity")):
        return []
    own = sweep.where(vehicles=TEAM).by("method")
    high, floor = (own[name].runs("accuracy").mean(0) for name in (best_of(own, BASELINES), "vehicle_only"))
    return [
        Capacity(float(level.mean()), {name: served(each, level) for name, each in sweep.by("method").items()})
        for level in (high, (high + floor) / 2)
    ]


def served(rows: Rows, levels: Array) -> Served:
    """For one method, with an accuracy for each seed. Between two fleets, accuracy goes with the logarithm."""
    fleets = rows.by("vehicles")
    leads = np.stack([each.runs("accuracy") - levels + 1e-12 for each in fleets.values()], -1)
    counts = np.apply_along_axis(_last_crossing, -1, leads, list(fleets))
    return Served(estimate(counts), bool((leads[..., -1] >= 0).any()), bool((leads.max(-1) < 0).any()))


def _last_crossing(leads: Array, counts: Sequence[int]) -> float:
    if leads[-1] >= 0 or leads.max() < 0:
        return float(counts[-1 if leads[-1] >= 0 else 0])
    at = int(np.flatnonzero(leads >= 0)[-1])
    return counts[at] * math.pow(counts[at + 1] / counts[at], leads[at] / (leads[at] - leads[at + 1]))


def detector_blocks(study: Study) -> Iterator[Block]:
    """The comparison at each fleet's size."""
    if not (rows := study.rows.where(experiment="detector")):
        return
    entries = (each.entry for each in study.outcomes)
    cells = {each.cell.vehicles: each.cell for each in entries if each.comparison.experiment == "detector"}
    cell, measured = next(iter(cells.values())), study.subjects[DETECTOR].measured
    yield (
        f"Each vehicle has {cell.tasks_per_s:g} frames a second, a deadline of {cell.deadline_ms:g} ms and a round "
        f"trip of {cell.rtt_ms:g} ms. Any fleet shares {cell.blocks} blocks by demand, with fading. The edge is sized "
        "so that sending every frame to the most accurate tail would ask 150% of it. Every selector may choose among "
        f"the same {len(measured.manifest.strategies)} strategies, so every difference here comes from the selector. "
        f"The first {WARM_UP_S} s of a run aren't scored."
    )
    metric = "AP50" if measured.manifest.task.kind == "detect" else "accuracy"
    truth = "some or all of them model-labelled" if "model-labelled" in measured.test.truth else measured.test.truth
    yield (
        f"Accuracy is the {metric} that the profile expects of each frame's answer, carried ones included. The profile "
        f"has {measured.test.frames:,} frames ({truth}), and serves both to choose and to score. server_only is fixed "
        "on the most accurate strategy that sends pictures, and server_jpeg on the most accurate JPEG. best_fixed is "
        "the one strategy that did best on a seed of its own. bound has the cell's capacities and no queues, so it may "
        f"be out of any selector's reach. MADDPG and EdgeML train on {TEAM} vehicles with their part of the edge and "
        "the uplink, and a larger fleet shares those actors."
    )
    if len(cells) > 1:
        chart = sweep_chart("Accuracy with an overloaded edge", rows.by("method"), "vehicles", _VEHICLES, ACCURACY)
        yield Plot(chart, wide=True)
    for count, each in rows.by("vehicles").items():
        workers = cells[count].edge_workers * cells[count].edge_speed
        note = f"The edge does the work of {workers:.2f} of the profile's workers."
        yield methods_table(f"{count} vehicles", each.by("method"), _FIGURES, note, ["tandem"])


def capacity_blocks(study: Study) -> Iterator[Block]:
    """More and more vehicles on one edge."""
    if not (levels := capacities(study.rows)):
        return
    methods = study.rows.where(experiment="capacity").by("method")
    yield f"The edge and the uplink stay those of {TEAM} vehicles while the fleet grows. One training covers all sizes."
    yield Plot(
        sweep_chart("Accuracy as one edge serves more vehicles", methods, "vehicles", _VEHICLES, ACCURACY), wide=True
    )
    yield Table(
        [
            ("Method", *(f"Vehicles at {each.accuracy:.2%}" for each in levels)),
            *((name, *(each.served[name].shown() for each in levels)) for name in methods),
        ],
        f"The first accuracy is that of the best of the paper's baselines with {TEAM} vehicles. The second lies "
        "halfway from there to vehicle_only's. Counts between the fleets that were run are interpolated.",
        ["tandem"],
    )
