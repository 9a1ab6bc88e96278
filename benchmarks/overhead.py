"""What the node adds to the library call, and what recording the uplink adds to the node's latency.

    python -m benchmarks.overhead BUNDLE VIDEO [--seconds 20] [--rounds 4] [--only node|uplink]

The vehicle is launched with its defaults. timed_node.py says how the node is timed. For the uplink, one inference node
answers throughout: alone, beside the recorder and the cloud bridge once they upload to a folder, and alone again.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.camera import WARM_UP_FRAMES, Camera, camera_parser, nodes_of, own_ros, pictures_of
from benchmarks.markdown import print_table
from tandem.launching.processes import Launch
from tandem.storage.opening import open_store
from tandem.storage.retention import pictures
from tandem_ros.msg import FrameReport

UPLINK_NODES = ("uplink_compression", "cloud_bridge")
HEAD = ["Median ms", "Mean ms", "p99 ms"]


def figures(times_ms: Sequence[float]) -> np.ndarray:
    """The columns of HEAD."""
    return np.array([np.median(times_ms), np.mean(times_ms), np.percentile(times_ms, 99)])


def row(name: str, values: np.ndarray, form: str = ".2f") -> list[str]:
    """A table's line."""
    return [name, *(format(each, form) for each in values)]


def time_node(camera: Camera, options: argparse.Namespace, folder: Path) -> None:
    """Prints the node's time from its image callback until it has published, and the library's."""
    usual, *others = nodes_of("vehicle", bundle=options.bundle, state_folder=folder)
    timed = replace(
        usual,
        command=[sys.executable, "-m", "benchmarks.timed_node", *usual.command[1:]],
        environment={**usual.environment, "TANDEM_TIMES": str(folder / "times.json")},
    )
    with Launch([timed, *others], sys.stderr.buffer) as launch:
        camera.warm_up(launch)
        camera.play(round(options.seconds * options.fps))
    times_ms = json.loads((folder / "times.json").read_text())
    clocks_ms = (np.array(times_ms[each][WARM_UP_FRAMES:]).T for each in ("library", "node"))
    library, node = (np.append(figures(wall_ms), np.median(cpu_ms)) for wall_ms, cpu_ms in clocks_ms)
    rows = [row("`detect()`", library), row("From the image callback to publishing", node)]
    print_table(["", *HEAD, "Median CPU ms"], [*rows, row("The node adds; the target is under 2", node - library)])


def time_uplink(camera: Camera, options: argparse.Namespace, folder: Path) -> None:
    """Prints the latency with the uplink and without: as the vehicle reports it, and as the camera sees it."""
    (store := folder / "store").mkdir()
    nodes = nodes_of("vehicle", bundle=options.bundle, state_folder=folder, store=store, keep_days=1, name="car")
    ages_ms: list[float] = []
    camera.node.create_subscription(FrameReport, "/tandem/report", lambda report: ages_ms.append(report.age_ms), 10)

    def uploads() -> int:
        return len(list(pictures(open_store(str(store)))))

    def play(seconds: float) -> tuple[list[float], list[float]]:
        ages_ms.clear()
        latencies_ms = camera.play(round(seconds * options.fps))
        return ages_ms.copy(), latencies_ms

    without, recording = [], []
    with Launch([each for each in nodes if each.name not in UPLINK_NODES], sys.stderr.buffer) as inference:
        camera.warm_up(inference)
        for _ in range(options.rounds):
            without.append(play(options.seconds / 2))
            with Launch([each for each in nodes if each.name in UPLINK_NODES], sys.stderr.buffer) as uplink:
                ready_at = uploads() + 2  # the first may be the last round's
                while uploads() < ready_at:
                    uplink.watch()
                    camera.play(round(options.fps))
                recording.append(play(options.seconds))
            camera.play(WARM_UP_FRAMES)
            without.append(play(options.seconds / 2))
    for place, span in enumerate(["From a frame's arrival to its answer", "From the camera's publish to its reading"]):
        alone, beside = (figures([ms for each in runs for ms in each[place]]) for runs in (without, recording))
        rows = [row("Alone", alone), row("While recording", beside)]
        print_table([span, *HEAD], [*rows, row("Added; the target is under 10%", beside / alone - 1, "+.0%")])


def main() -> None:
    """Prints the tables."""
    parts = {"node": time_node, "uplink": time_uplink}
    parser = camera_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each case; a segment of the uplink has 10")
    parser.add_argument("--rounds", type=int, default=4, help="of the uplink's cases, since the machine's speed drifts")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    print(f"720p {options.encoding} at {options.fps:g} fps.\n")
    with own_ros() as folder:
        for name in [options.only] if options.only else parts:
            with closing(Camera(pictures_of(options.video), options)) as camera:
                parts[name](camera, options, folder)


if __name__ == "__main__":
    main()
