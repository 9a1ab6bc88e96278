"""How far the simulated cell is from three real vehicles and a real edge that share one shaped link.

    python -m benchmarks.cell_live BUNDLE VIDEO [--seconds S]    # on an idle machine; under two minutes

Each vehicle, the shaper and the edge is a process, with mutual TLS on loopback. The simulator gets this machine's times
and this video's payload sizes, both measured beforehand. Vehicles are held to their first exit. So that two cores are
enough, the slow edge is the real one with a sleep added to each request. Use a bundle with no large tail.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks.edge import serve
from benchmarks.live import shape
from benchmarks.markdown import print_table
from benchmarks.processes import started
from tandem.bundle.folder import Bundle
from tandem.bundle.profile import Profile
from tandem.cell.running import run
from tandem.cell.settings import REAL
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.core.frame import Frame, Image
from tandem.edge.settings import EdgeSettings
from tandem.link import fleet
from tandem.link.pacing import CALL_OVERHEAD_BYTES
from tandem.policy.choice import selector_for
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements
from tandem.replay.shaper import LOOPBACK
from tandem.replay.trace import Trace
from tandem.runtime.model import Model
from tandem.sources.inputs import open_source
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.outcome import Outcome
from tandem.vehicle.settings import VehicleSettings

VEHICLES, FRAMES, WARM_S, SEED = 3, 20, 2, 100
SETTINGS = REAL.changed(vehicles=VEHICLES, interval_s=0)
FIGURES = ("latency_ms", "link_ms", "queue_ms", "sent", "from_edge", "bytes", "dropped")


class Case(NamedTuple):
    """One comparison."""

    is_auto: bool  # or else the smallest JPEG
    link_load: float  # that JPEG for every frame, over the link's capacity
    sleep_ms: float


CASES = {
    "light load": Case(False, 0.4, 0),
    "link at 150%": Case(False, 1.5, 0),
    "slow edge": Case(False, 0.1, 40),
    "auto, slow edge": Case(True, 0.4, 40),
}


def frames_of(video: str) -> list[Image]:
    """The loop that every vehicle sees."""
    return [each.image for each in itertools.islice(open_source(video).frames(), FRAMES)]


def serve_slowly(settings: EdgeSettings, sleep_ms: float, pipe: Connection) -> None:
    """As `serve`."""
    finish = Model.finish_decoded

    def slowly(*arguments: Any) -> bytes:
        time.sleep(sleep_ms / 1e3)
        return finish(*arguments)

    with mock.patch.object(Model, "finish_decoded", slowly):
        serve(settings, pipe)


def drive(settings: VehicleSettings, requirements: Requirements, video: str, pipe: Connection) -> None:
    """Says that it is ready, takes its frames' times, and sends a row of FIGURES for each frame after the warm-up."""
    outcomes: list[Outcome] = []
    images, vehicle = frames_of(video), Vehicle(settings, requirements, outcomes.append)
    pipe.send(True)
    for number, at_s in enumerate(arrivals_s := pipe.recv()):
        time.sleep(max(0, at_s - time.monotonic()))
        vehicle.submit(Frame(number, images[number % len(images)]))
    time.sleep(requirements.deadline_ms / 1e3)
    vehicle.close()
    by_frame, rows = {each.frame.index: each for each in outcomes}, []
    for number in range(round(WARM_S * SETTINGS.tasks_per_s), len(arrivals_s)):
        if (each := by_frame.get(number)) is None:
            rows.append((np.nan, np.nan, np.nan, 0, 0, 0, 1))
            continue
        size = each.bytes_sent and each.bytes_sent + CALL_OVERHEAD_BYTES
        link = each.stage_ms.get("network", np.nan), each.stage_ms.get("edge_queue", np.nan)
        rows.append(
            (each.age_ms, *link, size > 0, each.answered_by == "edge", size, each.age_ms > requirements.deadline_ms)
        )
    pipe.send(rows)
    pipe.recv()


def measured_here(ladder: Ladder, model: Model, images: list[Image]) -> Profile:
    """The bundle's profile, with this machine's times and these frames' payloads."""
    times_ms, sizes = defaultdict(list), defaultdict(list)
    for rung in ladder.rungs:
        streams = model.streams()
        for image in images[::2]:
            work = model.begin(image, streams)
            work.local(rung.exit)
            if rung.codec:
                sizes[rung.name].append(len(payload := work.encode(rung)))
                tensor = work.timed(f"decode:{rung.codec}", streams.decode, rung.codec, payload)
                model.finish_decoded(rung, tensor, edge_ms := dict[str, float]())
                work.step_ms = edge_ms | work.step_ms
            for step, ms in work.step_ms.items():
                times_ms[step].append(ms)
    profile, step_ms = ladder.profile, {step: statistics.median(each) for step, each in times_ms.items()}
    rows = {
        name: profile.strategies[name].model_copy(update={"bytes": statistics.mean(each[1:])})
        for name, each in sizes.items()
    }
    return profile.model_copy(update={"step_ms": profile.step_ms | step_ms, "strategies": profile.strategies | rows})


def live(
    arguments: argparse.Namespace, requirements: Requirements, sleep_ms: float, link_mbps: float, phases: list[float]
) -> dict[str, float]:
    """The real fleet's figures."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        home, common = Path(scratch, "fleet"), {"bundle": arguments.bundle, "state_folder": scratch}
        edge = EdgeSettings(listen=f"{LOOPBACK}:0", credentials=str(fleet.init(home)), workers=1, **common)
        edge_port = stack.enter_context(started(serve_slowly, edge, sleep_ms)).recv()
        trace = Trace.of_rates("steady", np.array([0.0, 1.0]), np.array([link_mbps * 1e6]))
        shaper = stack.enter_context(started(shape, edge_port, trace, SETTINGS.rtt_ms))
        common |= {"edge": f"{LOOPBACK}:{shaper.recv()}", "monthly_budget_gb": 1e9, "driving_hours_a_day": 0}
        enrolled = [VehicleSettings(credentials=str(fleet.enrol(home, f"v{at}")), **common) for at in range(VEHICLES)]
        vehicles = [stack.enter_context(started(drive, each, requirements, arguments.video)) for each in enrolled]
        for each in vehicles:
            each.recv()
        shaper.send(True)
        start_s, frames = shaper.recv() + 1, np.arange((WARM_S + arguments.seconds) * SETTINGS.tasks_per_s)
        for each, phase in zip(vehicles, phases, strict=True):
            each.send(start_s + (frames + phase) / SETTINGS.tasks_per_s)
        rows = np.array([row for each in vehicles for row in each.recv()], float)
        shaper.send(True)
        shaper.recv()
    return dict(zip(FIGURES, np.ma.masked_invalid(rows).mean(0).filled(0), strict=True))


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--seconds", type=int, default=10, help="for each case")
    arguments = parser.parse_args()
    bundle = Bundle.open(arguments.bundle)
    manifest, first = bundle.manifest, bundle.manifest.strategies[0].name
    held = Ladder(manifest, bundle.profile, Requirements(max_exit=first), has_edge=True)
    profile = measured_here(held, Model(bundle, threads=1), frames_of(arguments.video))
    jpegs = [each.name for each in held.rungs if each.codec and manifest.codecs[each.codec].kind == "jpeg"]
    jpeg = min(jpegs, key=lambda name: profile.strategies[name].bytes)
    rows = []
    for name, case in CASES.items():
        requirements = Requirements(strategy="" if case.is_auto else jpeg, max_exit=first)
        link_mbps = profile.strategies[jpeg].bytes * 8e-6 * VEHICLES * SETTINGS.tasks_per_s / case.link_load
        slowed = {step: ms + case.sleep_ms * step.startswith("decode:") for step, ms in profile.step_ms.items()}
        workload = Workload(manifest, profile.model_copy(update={"step_ms": slowed}))
        selectors, columns = [selector_for(Ladder(manifest, profile, requirements, has_edge=True))] * VEHICLES, []
        for interval_s in (0, 1):
            cell = Cell(workload, SETTINGS.changed(link_mbps=link_mbps, interval_s=interval_s), SEED)
            each_second = round(SETTINGS.tasks_per_s) // cell.settings.frames
            columns.append(run(cell, selectors, (WARM_S + arguments.seconds) * each_second).means(WARM_S * each_second))
        columns.insert(0, live(arguments, requirements, case.sleep_ms, link_mbps, cell.phases.tolist()))
        rows += [[f"{name}: {figure}", *(f"{each[figure]:.4g}" for each in columns)] for figure in FIGURES]
    print_table(["", "Live", "Each frame", "Each second"], rows)
    print("The last two columns are simulated, with a decision for each frame and for each second.")


if __name__ == "__main__":
    main()
