"""Frames lost, latency and memory while a vehicle swaps one signed release for another, again and again.

    python -m benchmarks.swap BUNDLE VIDEO [--swaps N] [--fps N] [--threads N]

Each release is the bundle with another id and other bytes in every graph, so nothing that is compiled can be reused.
Another process publishes and installs it, as the cloud bridge would; frames of that time count only towards the lost.
Latency runs from `submit` until `publish`. Both models count as loaded from when the new one is opened until the old
one is freed, and the second row is the part of that before the swap, when all the work is done.
"""

import argparse
import itertools
import tempfile
import threading
import time
import weakref
from collections import defaultdict
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx

from benchmarks.markdown import print_table
from benchmarks.processes import resident_mb, started
from tandem.bundle.folder import Bundle, digest
from tandem.core.frame import Frame
from tandem.link import fleet
from tandem.policy.requirements import Requirements
from tandem.runtime.model import Model
from tandem.sources.inputs import open_source
from tandem.storage.opening import open_store
from tandem.updates.following import Follower
from tandem.updates.publishing import Publisher
from tandem.vehicle import loading
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.outcome import Outcome
from tandem.vehicle.settings import VehicleSettings

QUIET_S = 2.0
PICTURES = 30
ROWS = ("one model", "both, until the swap", "both, in all", "first frame of the new")


def variant(bundle: Bundle, number: int) -> Bundle:
    """The same model in other bytes."""
    parts, graphs = [], {}
    for name, graph in bundle.manifest.graphs.items():
        model = onnx.load_from_string(bundle.parts[graph.part])
        model.doc_string = f"release {number}"
        parts.append(model.SerializeToString())
        graphs[name] = graph.model_copy(update={"part": digest(parts[-1])})
    return bundle.changed(parts, graphs=graphs, weights=None)


def release(bundle_folder: str, scratch: Path, pipe: Connection) -> None:
    """Publishes and installs a release for each number that it is sent."""
    bundle, store = Bundle.open(bundle_folder), open_store(str(scratch / "store"))
    publisher = Publisher(store, scratch / "fleet")
    follower = Follower(store, scratch / "fleet/vehicles/cart", scratch / "state")
    pipe.send("ready")
    while number := pipe.recv():
        publisher.publish(new := variant(bundle, number), {})
        publisher.promote(new.id)
        follower.poll()
        pipe.send(new.id)


class CountedModel(Model):
    """Tells how many are alive."""

    alive: weakref.WeakSet[Model] = weakref.WeakSet()
    newest_id = ""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.alive.add(self)
        CountedModel.newest_id = self.bundle.id


class Run:
    """A camera, and the latency of each of its frames by what the vehicle was doing."""

    def __init__(self, settings: VehicleSettings, video: str, fps: float) -> None:
        self.ages_ms: dict[str, list[float]] = defaultdict(list)
        self.is_quiet = False
        self.answered = 0
        self.stopped = threading.Event()
        self.vehicle = Vehicle(settings, Requirements(), self._note)
        self.bundle_id = self.vehicle.health().bundle_id
        pictures = [cv2.resize(each.image, (1280, 720)) for each in open_source(video).frames(range(PICTURES))]
        self.camera = threading.Thread(target=self._play, args=(pictures, fps), daemon=True)
        self.camera.start()

    def swap(self, releases: Connection, number: int) -> tuple[float, float]:
        """Swaps once. Gives the seconds from installed to running, and the MB once the old model is freed."""
        self.is_quiet = True
        time.sleep(QUIET_S)
        self.is_quiet = False
        releases.send(number)
        wanted, start_s = releases.recv(), time.monotonic()
        while self.bundle_id != wanted:
            if refusal := self.vehicle.health().refused_release:
                raise SystemExit(f"The vehicle refused {refusal}")
            time.sleep(0.1)
        swap_s = time.monotonic() - start_s
        while len(CountedModel.alive) > 1:
            time.sleep(0.1)
        return swap_s, resident_mb()

    def _play(self, pictures: list[Any], fps: float) -> None:
        start_s = time.monotonic()
        for index in itertools.count():
            if self.stopped.wait(start_s + index / fps - time.monotonic()):
                return
            self.vehicle.submit(Frame(index, pictures[index % PICTURES], round(index * 1e9 / fps)), time.monotonic())

    def _note(self, outcome: Outcome) -> None:
        age_ms, both = (time.monotonic() - outcome.context) * 1e3, len(CountedModel.alive) > 1
        is_old, is_first = outcome.bundle_id != CountedModel.newest_id, outcome.bundle_id != self.bundle_id
        for row in itertools.compress(ROWS, (self.is_quiet and not both, both and is_old, both, is_first)):
            self.ages_ms[row].append(age_ms)
        self.bundle_id = outcome.bundle_id
        self.answered += 1


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--swaps", type=int, default=20)
    parser.add_argument("--fps", type=float, default=15)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    loading.Model = CountedModel
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "store").mkdir()
        fleet.init(scratch / "fleet")
        settings = VehicleSettings(
            bundle=options.bundle,
            store=str(scratch / "store"),
            credentials=str(fleet.enrol(scratch / "fleet", "cart")),
            state_folder=str(scratch / "state"),
            threads=options.threads,
        )
        with started(release, options.bundle, scratch) as releases:
            releases.recv()
            run = Run(settings, options.video, options.fps)
            time.sleep(QUIET_S)
            swaps_s, memory_mb = zip(*(run.swap(releases, each + 1) for each in range(options.swaps)), strict=True)
        run.stopped.set()
        run.camera.join()
        run.vehicle.close()

    health, base_ms = run.vehicle.health(), np.median(run.ages_ms[ROWS[0]])
    print(f"{options.swaps} swaps at {options.fps:g} fps of 1280x720, on {options.threads} thread(s)")
    print(f"{health.frames - run.answered} of {health.frames} frames lost, {health.overdue} overdue")
    print(f"{np.median(swaps_s):.1f} s from installed to running")
    print("RSS in MB after each swap:", *(f"{each:.0f}" for each in memory_mb), end="\n\n")
    rows = []
    for name in ROWS:
        p50, p99, worst = np.percentile(run.ages_ms[name] or [np.nan], [50, 99, 100])
        rows.append([name, len(run.ages_ms[name]), f"{p50:.2f}", f"{p50 - base_ms:+.2f}", f"{p99:.1f}", f"{worst:.1f}"])
    print_table(["Loaded", "Frames", "Median ms", "Over one model", "p99 ms", "Worst ms"], rows)


if __name__ == "__main__":
    main()
