"""How far replay's virtual clock is from a real vehicle and edge, joined by a shaper that plays the same trace.

    python -m benchmarks.live BUNDLE VIDEO LABELS TRACE [--seconds S]    # on an idle machine

Vehicle, shaper and edge are three processes, with mutual TLS on loopback. The virtual run has this machine's times:
the models' steps, and what gRPC, TLS and the shaper add to a probe and a request, measured first, on an ideal link.
The vehicle is held to its first exit, so that every row's accuracy hangs on the link. A bundle with no large tail is
quickest: the rows are `auto`, and the most accurate strategy of each kind whose tail is light.
"""

import argparse
import queue
import statistics
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.edge import serve
from benchmarks.markdown import print_table
from benchmarks.processes import started
from tandem.bundle.folder import Bundle
from tandem.core.frame import Frame, Image
from tandem.edge.settings import EdgeSettings
from tandem.link import fleet, wire
from tandem.link.client import GrpcTransport
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements
from tandem.replay.devices import times_for
from tandem.replay.run import Drive, Plan, play
from tandem.replay.scorecard import Score, Scorecard
from tandem.replay.settings import ReplaySettings
from tandem.replay.shaper import LOOPBACK, Shaper
from tandem.replay.stretch import record_stretch
from tandem.replay.trace import Trace
from tandem.replay.trace_files import open_trace
from tandem.runtime.model import Model
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.outcome import Outcome
from tandem.vehicle.settings import VehicleSettings

WANTED_SHARE = 0.1
TIMED_CALLS = 40


def shape(edge_port: int, trace: Trace, rtt_ms: float, pipe: Connection) -> None:
    """Sends the port. Asked once, it starts the trace and sends the time; asked again, the uplink's bytes."""
    with Shaper(edge_port, trace, rtt_ms) as shaper:
        pipe.send(shaper.port)
        pipe.recv()
        pipe.send(shaper.rewind())
        pipe.recv()
        pipe.send(shaper.uplink.carried_bytes)
        pipe.recv()


def software_ms(drive: Drive, request: bytes, edge_port: int, credentials: str, rtt_ms: float) -> dict[str, float]:
    """The settings `probe_ms` and `request_ms`: medians, less the round trip and the times that the edge reports.

    Calls go at the camera's pace, as a vehicle's do: each then has to wake several threads at both ends.
    """
    ideal, ends = Trace.of_rates("ideal", np.array([0.0, 1.0]), np.array([1e10])), queue.SimpleQueue()

    def extra_ms(method: str, message: bytes) -> float:
        start_s = time.monotonic()
        transport.call(0, method, message, 10)
        end = ends.get()
        time.sleep(max(0, start_s + drive.shots[0].interval_s - time.monotonic()))
        reply = wire.Reply.decode(end.response) if message else None
        return max((end.at_s - start_s) * 1e3 - rtt_ms - (reply.queue_ms + reply.work_ms if reply else 0), 0.0)

    with started(shape, edge_port, ideal, rtt_ms) as shaper:
        transport = GrpcTransport(f"{LOOPBACK}:{shaper.recv()}", credentials, ends.put)
        shaper.send(True)
        shaper.recv()
        calls = {"probe_ms": (wire.PROBE, b""), "request_ms": (wire.FINISH, request)}
        found = {name: statistics.median(extra_ms(*each) for _ in range(TIMED_CALLS)) for name, each in calls.items()}
        transport.disconnect()
        shaper.send(True)
        shaper.recv()
    return found


def live(
    drive: Drive, images: Sequence[Image], plan: Plan, edge_port: int, values: dict[str, str]
) -> tuple[Score, int]:
    """A real vehicle's score, and the bytes that went up."""
    outcomes: list[Outcome] = []
    arrivals_s = drive.arrivals_s(plan.settings.seconds)
    with started(shape, edge_port, plan.trace, plan.settings.rtt_ms) as shaper:
        uncapped = {"monthly_budget_gb": 1e9, "driving_hours_a_day": 0}
        settings = VehicleSettings(
            edge=f"{LOOPBACK}:{shaper.recv()}", min_score=plan.settings.min_score, **uncapped, **values
        )
        vehicle = Vehicle(settings, plan.requirements, outcomes.append)
        shaper.send(True)
        start_s = shaper.recv()
        for number, at_s in enumerate(arrivals_s):
            place = number % len(images)
            time.sleep(max(0, start_s + at_s - time.monotonic()))
            vehicle.submit(Frame(number, images[place], round(drive.shots[place].at_s * 1e9)))
        time.sleep(plan.requirements.deadline_ms / 1e3)
        vehicle.close()
        shaper.send(True)
        uplink_bytes = shaper.recv()
    card = Scorecard(arrivals_s, plan.settings.seconds, plan.requirements.deadline_ms, drive.judges)
    for each in outcomes:
        card.take(each)
    return card.score(), uplink_bytes


def figures(score: Score, uplink_bytes: int) -> dict[str, float]:
    """What is compared."""
    return {
        "streaming AP50": score.ap50(),
        "share answered in time": 1 - score.late_share,
        "median ms": score.p50_ms,
        "p99 ms": score.p99_ms,
        "bytes a frame": score.bytes_per_frame,
        "uplink KB, with headers": uplink_bytes / 1e3,
        "share from the edge": score.edge_share,
        "the same, or carried": score.helped_share,
    }


def rows_for(bundle: Bundle) -> dict[str, Requirements]:
    """`auto`, and a fixed strategy of each kind that the first exit allows."""
    manifest, first = bundle.manifest, bundle.manifest.strategies[0].name
    rungs = Ladder(manifest, bundle.profile, Requirements(max_exit=first), has_edge=True).rungs
    light = [each for each in rungs if each.codec and not manifest.heavy_graphs(each)]
    best = {
        each.kind: each.name for each in sorted(light, key=lambda each: bundle.profile.strategies[each.name].accuracy)
    }
    return {name or "auto": Requirements(strategy=name, max_exit=first) for name in ("", *best.values())}


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("bundle", "video", "labels", "trace"):
        parser.add_argument(name)
    parser.add_argument("--seconds", type=float, default=45.0, help="for each row")
    parser.add_argument("--rtt-ms", type=float, default=40.0)
    parser.add_argument("--frames", type=int, default=80, help="in the loop")
    arguments = parser.parse_args()
    bundle, source, trace = Bundle.open(arguments.bundle), open_source(arguments.video), open_trace(arguments.trace)
    settings = ReplaySettings(seconds=arguments.seconds, rtt_ms=arguments.rtt_ms, frames=arguments.frames, start=0.75)
    labels = read_labels(arguments.labels)
    shots, judge, _ = record_stretch(
        source, bundle, bundle.manifest.strategies, labels, settings, lambda items, *_: items
    )
    drive = Drive(bundle, shots, [judge], times_for("vehicle", "here", bundle), times_for("edge", "here", bundle))
    images = [each.image for each in source.frames([shot.index for shot in shots])]
    rows, worst = [], 0.0
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "fleet")
        common = {"bundle": arguments.bundle, "state_folder": scratch}
        with started(serve, EdgeSettings(listen=f"{LOOPBACK}:0", credentials=str(fleet.init(home)), **common)) as edge:
            port, asked = edge.recv(), rows_for(bundle)
            timed = bundle.manifest.strategy(list(asked)[1])
            payload = Model(bundle, 1).begin(images[0]).encode(timed)
            request = wire.Request(0, 0, bundle.manifest.tail_id(timed), 1000, payload).encode()
            taken_ms = software_ms(drive, request, port, str(fleet.enrol(home, "timer")), settings.rtt_ms)
            settings = settings.model_copy(update=taken_ms)
            print("Software adds {probe_ms:.1f} ms to a probe, and {request_ms:.1f} to a request.\n".format(**taken_ms))
            for number, (name, requirements) in enumerate(asked.items()):
                plan = Plan(trace, settings, requirements)
                values = {"credentials": str(fleet.enrol(home, f"v{number}"))}
                real, played = figures(*live(drive, images, plan, port, common | values)), play(drive, plan)
                for figure, virtual in figures(played.score, played.uplink_bytes).items():
                    apart = (virtual - real[figure]) / (real[figure] or virtual or 1)
                    rows.append([f"{name}: {figure}", f"{real[figure]:.5g}", f"{virtual:.5g}", f"{apart:+.1%}"])
                    worst = max(worst, abs(apart))
    verdict = "met" if worst <= WANTED_SHARE else "MISSED"
    print_table(["", "Live", "Virtual", "Apart"], rows)
    print(f"At most {worst:.1%} apart; the target of {WANTED_SHARE:.0%} is {verdict}.")


if __name__ == "__main__":
    main()
