"""How many times faster than real time the simulated cell runs, and how its cost grows with the fleet.

    python -m benchmarks.cell [BUNDLE]    # a detector, in place of the shipped one

Times are this process's CPU time. The paper's cell has 20 blocks for each vehicle, and Tandem's has 1, with an edge
that can serve two thirds of all frames, so that every fleet meets the same load.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.markdown import print_table
from tandem.cell.running import Plans, plans_of
from tandem.cell.settings import REAL, CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.core.strategy import Strategy
from tandem.policy.auto import AutoSelector
from tandem.policy.selector import GatedStrategy
from tandem.studies.measured import Measured, measured_bundle, shipped_detector
from tandem.studies.measured_network import MeasuredNetwork

FLEETS = (10, 50, 200, 1000)
WANTED = 200
CPU_S = 0.25  # for each figure

Decide = Callable[[Cell], Plans]


def speed(cell: Cell, decide: Decide) -> float:
    """Simulated seconds for each second of CPU."""
    cell.step(decide(cell))
    from_ms, start_s = cell.now_ms, time.process_time()
    while (spent_s := time.process_time() - start_s) < CPU_S:
        cell.step(decide(cell))
    return (cell.now_ms - from_ms) / 1e3 / spent_s


def always(strategy: Strategy) -> Decide:
    """One strategy for all."""
    return lambda cell: [strategy] * cell.settings.vehicles


def auto(workload: Workload) -> Decide:
    """`auto` for all."""
    selector = AutoSelector(workload.ladder)
    return lambda cell: plans_of(cell, [selector] * cell.settings.vehicles)


def paper_rows() -> dict[str, list[float]]:
    """VGG-16 at 150 tasks a second."""
    network = MeasuredNetwork.open("vgg16")
    workload = Workload(network.manifest, network.test)
    server_only = always(network.manifest.strategy("input-float32-exit4"))
    cases = {
        "server-only": (server_only, {}),
        "with fading": (server_only, {"fading": True}),
        "shared by demand": (server_only, {"sharing": "demand"}),
        "thresholds": (always(GatedStrategy("exit3", "local", "exit3", thresholds=(0.6, 0.7))), {}),
        "auto": (auto(workload), {}),
    }
    fleets = [CellSettings(vehicles=count, blocks=20 * count, edge_speed=count / 10) for count in FLEETS]
    return {
        f"paper, {name}": [speed(Cell(workload, each.changed(**values), 100), decide) for each in fleets]
        for name, (decide, values) in cases.items()
    }


def tandem_rows(detector: Measured) -> dict[str, list[float]]:
    """A detector at 10 frames a second."""
    workload, measured = Workload(detector.manifest, detector.test), detector.test.strategies
    offloading = [each for each in detector.manifest.strategies if each.tail]
    rung = replace(min(offloading, key=lambda each: measured[each.name].bytes), wait_ms=REAL.deadline_ms)
    cases = {
        "one strategy, unobserved": (always(rung), 1, False),
        "auto": (auto(workload), 1, True),
        "auto for each frame": (auto(workload), 0, True),
    }
    workers = measured[rung.name].edge_ms / REAL.period_ms / 1.5  # for each vehicle
    fleets = [REAL.changed(vehicles=count, blocks=count, edge_speed=count * workers) for count in FLEETS]
    return {
        f"Tandem, {name}": [
            speed(Cell(workload, each.changed(interval_s=interval_s), 100, observed), decide) for each in fleets
        ]
        for name, (decide, interval_s, observed) in cases.items()
    }


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", nargs="?", type=Path)
    path = parser.parse_args().bundle
    speeds = paper_rows() | tandem_rows(measured_bundle(path) if path else shipped_detector())
    rows = []
    for name, row in speeds.items():
        costs = " ".join(f"{1e3 / each / count:.3f}" for each, count in zip(row, FLEETS, strict=True))
        rows.append([name, *(f"{each:,.0f}" for each in row), costs])
    verdict = "met" if speeds["paper, server-only"][0] >= WANTED else "MISSED"
    print_table(["Times real time", *(f"{count} vehicles" for count in FLEETS), "CPU ms a vehicle-second"], rows)
    print(f"The target of {WANTED} times with ten vehicles is {verdict}.")


if __name__ == "__main__":
    main()
