"""A 720p frame in, boxes out, on one thread: Tandem's default strategy beside other detectors.

    .venv-bench/bin/python -m benchmarks.speed BUNDLE VIDEO [--json FILE]
        [--yolo-weights yolo26n.pt] [--ssdlite-weights FILE.pth] [--labels FILE [--start SHARE]]

requirements.txt says how to make that environment, and peers.py how each peer is run. Detectors take turns in a
shuffled order on the same frames, so a busy machine slows them alike. `tandem detect` is then timed as a whole command.
"""

import argparse
import os
import random
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

from benchmarks.looping import write_loop
from benchmarks.markdown import print_table
from benchmarks.peers import Detector, ssdlite_detector, yolo_detectors
from benchmarks.processes import cost_of
from tandem.bundle.folder import Bundle
from tandem.core.frame import Image
from tandem.reports.evaluation import choose_indices
from tandem.reports.output import write_json
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.scoring.class_names import map_classes
from tandem.scoring.labels import Labels, read_labels
from tandem.scoring.precision import ap50
from tandem.sources.inputs import open_source
from tandem.sources.source import Source

FRAME_SIZE = (1280, 720)
DISTINCT_FRAMES = 50
TURN_FRAMES = 10
RUNTIMES = ("openvino", "onnxruntime")
# Each target: its peers, of which the quickest counts, and how many times faster Tandem must be.
TARGETS = {
    "yolo26n predict()": (["yolo26n predict()"], 5),
    "ssdlite320": (["ssdlite320"], 5),
    "yolo26n, quicker runtime": (["yolo26n onnxruntime", "yolo26n openvino"], 2),
    "yolo26n, quantised too": (["yolo26n openvino int8"], 2),
}

Figures = dict[str, dict[str, float]]


def time_detectors(detectors: Mapping[str, Detector], images: Sequence[Image], turns: int) -> Figures:
    """Each detector's times. The first frame of a turn refills the caches, and isn't counted."""
    samples: dict[str, list[tuple[float, float, int]]] = {name: [] for name in detectors}
    order, shuffler = list(detectors), random.Random(0)
    for turn in range(turns):
        shuffler.shuffle(order)
        chosen = [images[(turn * TURN_FRAMES + each) % len(images)] for each in range(-1, TURN_FRAMES)]
        for name in order:
            detectors[name](chosen[0])
            for image in chosen[1:]:
                start_s, start_cpu_s = time.perf_counter(), time.process_time()
                found = detectors[name](image)
                samples[name].append((time.perf_counter() - start_s, time.process_time() - start_cpu_s, len(found)))
    figures = {}
    for name, rows in samples.items():
        wall_s, cpu_s, boxes = np.array(rows).T
        figures[name] = {
            "median_ms": float(np.median(wall_s) * 1e3),
            "p99_ms": float(np.percentile(wall_s, 99) * 1e3),
            "cpu_ms": float(np.median(cpu_s) * 1e3),
            "boxes": float(boxes.mean()),
        }
    return figures


def score_detectors(detectors: Mapping[str, Detector], source: Source, labels: Labels, start: float) -> Figures:
    """Each detector's AP50 for vehicles and people, on the source's own frames from the share `start` on."""
    truths, answers = [], {name: [] for name in detectors}
    for frame in source.frames(choose_indices(labels.indices(source), source.count() or 0, start, 1, None)):
        truths.append(labels.truth(source, frame))
        for name, detect in detectors.items():
            answers[name].append(detect(frame.image))
    return {
        name: ap50(found, truths, map_classes(labels.classes, found[0].classes).road_groups)
        for name, found in answers.items()
    }


def time_command(bundle: Path, images: Sequence[Image], lengths: Sequence[int]) -> Figures:
    """The whole `tandem detect` process, with its default threads, on 720p H.264 videos of those lengths."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for laps in (max(1, round(each / len(images))) for each in lengths):
            write_loop(images, 30, laps, video := Path(folder, "video.mp4"))
            cost, frames = cost_of("detect", video, "--bundle", bundle, "--out", f"{video}.json"), laps * len(images)
            figures[f"{frames} frames"] = cost._asdict() | {"frames_per_s": frames / cost.wall_s}
    return figures


def show(title: str, figures: Figures) -> None:
    """Prints a table."""
    columns = list(dict.fromkeys(key for row in figures.values() for key in row))

    def cell(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    rows = [[name, *(cell(row.get(key, "-")) for key in columns)] for name, row in figures.items()]
    print_table([title, *columns], rows)


def main() -> None:
    """Measures, prints, and writes the JSON."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("video", help="its frames are stretched to 1280x720")
    parser.add_argument("--turns", type=int, default=30, help=f"for each detector, of {TURN_FRAMES} frames each")
    parser.add_argument("--command-frames", type=int, nargs="*", default=[100, 5000], help="lengths of video")
    parser.add_argument("--yolo-weights", type=Path, help="a local yolo26n.pt; by default the weights are random")
    parser.add_argument("--ssdlite-weights", type=Path, help="a local file of torchvision's COCO weights")
    parser.add_argument("--labels", type=Path, help="also score Tandem, and each peer that has real weights")
    parser.add_argument("--start", type=float, default=0.75, help="the share of the video from which it is scored")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()

    bundle, source = Bundle.open(options.bundle), open_source(options.video)
    labels = read_labels(options.labels) if options.labels else None
    count = source.count() or DISTINCT_FRAMES
    indices = choose_indices(range(count), count, 0, 1, DISTINCT_FRAMES)
    images = [cv2.resize(frame.image, FRAME_SIZE) for frame in source.frames(indices)]
    task = bundle.manifest.task
    models = {f"tandem {name}": Model(bundle, engine=open_engine(1, name)) for name in RUNTIMES}
    own = {name: model.detect for name, model in models.items()}
    default = f"tandem {open_engine(1).name}"
    yolos = yolo_detectors(task, options.yolo_weights, images)
    ssdlite = {"ssdlite320": ssdlite_detector(task, options.ssdlite_weights, images)}
    cv2.setNumThreads(1)

    detectors = own | yolos | ssdlite
    time_detectors(detectors, images, 1)  # warms up
    times = time_detectors(detectors, images, options.turns)
    for row in times.values():
        row["times_tandem"] = row["median_ms"] / times[default]["median_ms"]
    targets = {}
    for name, (peers, target) in TARGETS.items():
        ratio = min(times[each]["times_tandem"] for each in peers)
        targets[name] = {"times_faster": ratio, "target": target, "met": ratio >= target}

    strategy = models[default].default_strategy.name
    device = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1] or [os.uname().machine]
    weights = {"yolo26n": str(options.yolo_weights or "random"), "ssdlite320": str(options.ssdlite_weights or "random")}
    print(f"{strategy} of {bundle.id} at {task.width}x{task.height}, on {device[0]}. Peers' weights: {weights}\n")
    show("detector", times)
    show(f"{default} against", targets)
    result = {
        "bundle": bundle.id,
        "strategy": strategy,
        "input_size": [task.width, task.height],
        "device": device[0],
        "versions": {each: version(each) for each in (*RUNTIMES, "torch", "torchvision", "ultralytics", "nncf")},
        "weights": weights,
        "timed_frames": options.turns * TURN_FRAMES,
        "detectors": times,
        "targets": targets,
    }
    if labels:
        trained = own | (yolos if options.yolo_weights else {}) | (ssdlite if options.ssdlite_weights else {})
        result |= {"truth": labels.description, "ap50": score_detectors(trained, source, labels, options.start)}
        print(f"Truth: {labels.description}")
        show("AP50", result["ap50"])
    result["command"] = time_command(options.bundle, images, options.command_frames)
    show("tandem detect", result["command"])
    if options.json:
        write_json(options.json, result)


if __name__ == "__main__":
    main()
