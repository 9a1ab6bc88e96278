"""Whether memory, threads and file descriptors stay flat while a vehicle, its edge and the cloud run for an hour.

    python -m benchmarks.soak BUNDLE VIDEO [--minutes 60] [--pace 1] [--samples FILE.csv]

All are launched nodes, with mutual TLS to the edge and MinIO as the store. The camera loops over a small copy of the
video. The vehicle is held to its first exit, so it offloads. Every 3 minutes a release is promoted, every 90 s the link
drops for 10 s, and every 7 minutes the cloud trains for two steps, with the bundle as its oracle. `--pace` speeds these
up. The first third is warm-up. It fails if a slope after that isn't flat, a node ends, or a part stands idle.
"""

import argparse
import csv
import itertools
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rclpy
import yaml
from scipy.stats import theilslopes

from benchmarks.markdown import print_table
from benchmarks.swap import variant
from tandem.bundle.folder import Bundle
from tandem.cloud.status import read_status
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.processes import Launch, signals_interrupt
from tandem.link import fleet
from tandem.replay.shaper import LOOPBACK, Shaper, free_port
from tandem.replay.trace import Trace
from tandem.reports.video import VideoWriter
from tandem.sources.inputs import open_source
from tandem.storage.layout import UPLOADS
from tandem.storage.opening import open_store
from tandem.updates.publishing import Publisher
from tandem_ros.msg import Health
from tests.storage.server import S3Server

FPS, SIZE, CLIP_FRAMES = 10, (320, 240), 200
SWAP_S, DROP_S, DOWN_S, WINDOW_S, SAMPLE_S = 180, 90, 10, 420, 5
WARM_UP_SHARE = 1 / 3
# Growth after the warm-up that still counts as flat. The allocator's arenas alone wander by a few percent.
FLAT_SHARE, FLAT_COUNT = 0.03, 2
LEAST_JUDGED_S = 600  # a shorter run is all warm-up


class Sample(NamedTuple):
    """A process at a moment. Its memory is what it alone holds: resident, and neither a file's nor shared."""

    process: str
    pid: int
    at_s: float
    cpu_s: float
    memory_mb: float
    threads: int
    descriptors: int


def samples_of(name: str, pid: int, at_s: float) -> Iterator[Sample]:
    """Of the node, and of its worker."""
    folder = Path("/proc", str(pid))
    try:
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        cpu_s = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf(
            "SC_CLK_TCK"
        )
        memory_mb = int(status["RssAnon"].split()[0]) * 1024 / 1e6
        descriptors = len(list((folder / "fd").iterdir()))
        children = [int(each) for file in folder.glob("task/*/children") for each in file.read_text().split()]
    except (OSError, KeyError):  # it, or one of its threads, has just ended
        return
    yield Sample(name, pid, at_s, cpu_s, memory_mb, int(status["Threads"]), descriptors)
    for child in children if name == "oracle_retraining" else ():  # the uplink's encoders live for a moment
        yield from samples_of("the cloud's worker", child, at_s)


class Fleet:
    """One vehicle, its edge and the cloud. They write under `work`, and end with `stack`."""

    def __init__(self, bundle_folder: str, video: str, pace: float, work: Path, stack: ExitStack) -> None:
        self.bundle = Bundle.open(bundle_folder, weights=True)
        self.nodes: dict[str, Launch] = {}
        self._work, self._stack = work, stack
        self._log = stack.enter_context((work / "nodes.log").open("ab"))
        server = stack.enter_context(S3Server(work))
        server.client.create_bucket(Bucket="soak")
        environment = isolated({key: value for key, value in os.environ.items() if not key.startswith("AWS_")})
        os.environ.clear()
        os.environ.update(environment | server.environment | {"ROS_LOG_DIR": str(work / "ros"), "OMP_NUM_THREADS": "1"})
        self.store = open_store(f"{server.endpoint}/soak/fleet")
        edge, port = fleet.init(work / "fleet"), free_port()
        self.publisher = Publisher(self.store, work / "fleet")
        steady = Trace.of_rates("soak", np.array([0.0, 1.0]), np.array([10e6]), is_synthetic=True)
        self.link = stack.enter_context(Shaper(port, steady, 20))
        with VideoWriter(work / "camera.mp4", FPS) as writer:
            for frame in itertools.islice(open_source(video).frames(), CLIP_FRAMES):
                writer.write(cv2.resize(frame.image, SIZE))
        training = {"steps": 2, "batch": 2, "whole_updates": "never", "judged_frames": 4, "earlier_bundles": 1}
        parameters = {
            "camera_driver": {"loop": True},
            "uplink_compression": {"fps": 2, "preset": "veryfast"},
            "cloud_bridge": {"update_every_s": max(1.0, 20 / pace)},
            "oracle_retraining": {"window_s": WINDOW_S / pace, "window_frames": 16, "replay_frames": 16, **training},
        }
        file = work / "parameters.yaml"
        file.write_text(yaml.safe_dump({f"/**/{key}": {"ros__parameters": each} for key, each in parameters.items()}))
        shared = {"bundle": bundle_folder, "store": self.store.url}
        address = f"{LOOPBACK}:{port}"
        self._launch("edge", **shared, credentials=edge, listen=address, workers=1, state_folder=work / "edge")
        self._launch(
            "cloud", **shared, credentials=work / "fleet/cloud", keep_days=1, oracle=bundle_folder, params=file
        )
        self._launch(
            "vehicle",
            **shared,
            credentials=fleet.enrol(work / "fleet", "soak"),
            edge=f"{LOOPBACK}:{self.link.port}",
            camera=work / "camera.mp4",
            max_exit=self.bundle.manifest.exits[0],
            link_kbps=20_000,
            state_folder=work / "vehicle",
            params=file,
        )

    def release(self, number: int) -> None:
        """Promotes the model in other bytes, with its weights, so that the cloud builds on it."""
        weights = self.bundle.manifest.weights
        new = variant(self.bundle, number).changed([self.bundle.parts[weights]], weights=weights)
        self.publisher.publish(new, {})
        self.publisher.promote(new.id)

    def _launch(self, name: str, /, **arguments: object) -> None:
        texts = {key: str(value) for key, value in arguments.items()}
        nodes = read_launch_file(find_launch_file(name), texts, os.environ)
        self.nodes |= dict.fromkeys((each.name for each in nodes), self._stack.enter_context(Launch(nodes, self._log)))


def soak(running: Fleet, seconds: float, pace: float, samples: list[Sample], file: Path) -> Counter[str]:
    """Adds to `samples`, and to the file. Returns what happened after the warm-up."""
    rclpy.init(args=[])
    node, heard = rclpy.create_node("soak"), [Health()]
    node.create_subscription(Health, "/tandem/health", heard.append, 1)
    start_s, releases, was_up, counts, before = time.monotonic(), 0, True, Counter(), Counter()
    while (at_s := time.monotonic() - start_s) < seconds:
        taken = [each for name, launch in running.nodes.items() for each in samples_of(name, launch.pid(name), at_s)]
        samples += taken
        with file.open("a", newline="") as output:
            csv.writer(output).writerows(taken)
        for launch in running.nodes.values():
            launch.watch()
        running.link.set_up(is_up := at_s * pace % DROP_S < DROP_S - DOWN_S)
        counts["link drops"] += was_up and not is_up
        was_up, cloud = is_up, read_status(running.store)
        if cloud and cloud.activity.startswith("waiting") and at_s * pace // SWAP_S > releases:  # or it trains again
            running.release(releases := releases + 1)
        rclpy.spin_once(node, timeout_sec=1)
        counts["swaps"] += heard[0].bundle_id != heard[-1].bundle_id
        del heard[:-1]
        counts["frames"], counts["with the edge's boxes"] = heard[0].answered, heard[0].from_edge + heard[0].carried
        counts["windows"] = cloud.windows[-1].number if cloud and cloud.windows else 0
        if at_s < WARM_UP_SHARE * seconds:
            before = counts.copy()
        time.sleep(SAMPLE_S / pace)
    node.destroy_node()
    rclpy.shutdown()
    counts.subtract(before)
    counts["uploads in all"] = sum(1 for _ in running.store.entries(UPLOADS))
    return counts


def report(samples: list[Sample], seconds: float) -> list[str]:
    """Prints each process's median and slope after the warm-up. Returns what isn't flat."""
    by_process, rows, faults = defaultdict(list), [], []
    for each in samples:
        if each.at_s >= WARM_UP_SHARE * seconds:
            by_process[each.process].append(each)
    for name, series in by_process.items():
        if len({each.pid for each in series}) > 1:
            faults.append(f"{name} was started again")
        hours = np.array([each.at_s for each in series]) / 3600
        cells = [name, f"{(series[-1].cpu_s - series[0].cpu_s) / (3600 * np.ptp(hours)):.3f}"]
        for field in ("memory_mb", "threads", "descriptors"):
            values = np.array([getattr(each, field) for each in series])
            level, slope = np.median(values), theilslopes(values, hours).slope  # a swap's brief peak doesn't tilt it
            cells += [f"{level:.0f}", f"{slope:+.1f}"]
            allowed = FLAT_SHARE * level if field == "memory_mb" else FLAT_COUNT
            if seconds >= LEAST_JUDGED_S and slope * np.ptp(hours) > allowed:
                faults.append(f"{name}'s {field} grows by {slope:.1f} an hour")
        rows.append(cells)
    print_table(["Process", "Cores", "Memory, MB", "an hour", "Threads", "an hour", "Descriptors", "an hour"], rows)
    return faults


def main() -> None:
    """Prints the figures, and exits with 1 if something isn't flat."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--pace", type=float, default=1)
    parser.add_argument("--samples", type=Path, help="a file to add each sample to, as it is taken")
    options = parser.parse_args()
    seconds, samples = 60 * options.minutes, []
    with signals_interrupt(), ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak")))
        stack.push(lambda kind, *_: kind and print((work / "nodes.log").read_text()[-4000:]))
        running = Fleet(str(Path(options.bundle).resolve()), options.video, options.pace, work, stack)
        counts = soak(running, seconds, options.pace, samples, options.samples or work / "samples.csv")
    print(f"After the warm-up: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.\n")
    if faults := report(samples, seconds) + [f"no {name}" for name, count in counts.items() if not count]:
        print(f"Not flat, or not at work: {'; '.join(faults)}.")
        raise SystemExit(1)
    print("All are flat." if seconds >= LEAST_JUDGED_S else "The run is too short to judge growth.")


if __name__ == "__main__":
    main()
