"""What the benchmarks of the learning loop share: labelled frames, scores, workers and a file of results."""

import argparse
import functools
import json
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.drives import HELD_OUT_FROM, TRAINED_SHARE, human_labels, oracle_labels, video
from tandem.bundle.manifest import TaskSpec
from tandem.cloud.sampling import Sampler, Stretch
from tandem.core.answers import Detections
from tandem.core.frame import Frame, Image
from tandem.models.staged import StagedModel
from tandem.scoring.labels import read_labels
from tandem.scoring.precision import ROAD_GROUPS, ap50
from tandem.scoring.truth import Truth, in_classes
from tandem.sources.inputs import open_source
from tandem.training.checkpoint import RunState
from tandem.training.detection_exam import DetectionExam
from tandem.training.frames import Example, example_of
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import begin
from tandem.training.schedule import Schedule
from tandem.training.settings import ROAD_USERS
from tandem.training.weights import Weights

TASK = TaskSpec(kind="detect", classes=ROAD_USERS, class_ids=(1, 2, 3, 4, 6, 8), width=512, height=288)
SCORES = ("ap50", "vehicles", "people", "human vehicles", "human people")  # the keys that `scores` may give
GATE_SHARE = 0.2  # of a window, from its end, which is held out for the gate
_TUNING = (0.52, 0.56, TRAINED_SHARE)  # training ends, scoring begins, scoring ends

Row = dict[str, Any]
Options = argparse.Namespace


def parser_for(description: str | None) -> argparse.ArgumentParser:
    """The options that all three have."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="for results; those already there aren't made again")
    parser.add_argument("--jobs", type=int, default=1, help="processes, of one thread each")
    parser.add_argument("--cpu-jobs", type=int, default=0, help="how many of them leave the GPU alone")
    parser.add_argument("--tune", action="store_true", help="train on the first 52%% of a drive, and score to 70%%")
    parser.add_argument("--quick", action="store_true", help="a few steps on a few frames, to show that it runs")
    parser.add_argument("--report", action="store_true", help="run nothing, and print the results so far")
    return parser


def folder_for(options: Options) -> Path:
    """Where this mode's results go."""
    folder: Path = options.out / ("quick" if options.quick else "tune" if options.tune else "final")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def starting_point(options: Options) -> tuple[Options, Path]:
    """The options and the folder for a model that runs start from, which tuning and the final run share."""
    folder = folder_for(options) if options.quick else options.out
    return Options(**{**vars(options), "tune": False}), folder


def spans(options: Options, drive: str) -> tuple[range, range]:
    """The indices of the frames that may be learnt from, and of those that are scored."""
    count = open_source(video(options.data, drive)).count() or 0
    shares = _TUNING if options.tune or options.quick else (TRAINED_SHARE, HELD_OUT_FROM, 1.0)
    end, first, last = (round(share * count) for share in shares)
    return range(end), range(first, last, 6 if options.quick else 1)


def example(frame: Frame, truth: Truth, drive: int = 0) -> Example:
    """The frame as the benchmarks' model learns from it."""
    return example_of(frame, in_classes(truth, TASK.classes), TASK.width, TASK.height, drive, validates=False)


@functools.cache
def _labelled(data: Path, drive: str, indices: range, by_people: bool = False) -> list[Example]:
    file = (human_labels if by_people else oracle_labels)(data, drive)
    if not file.exists():
        return []
    source, labels = open_source(video(data, drive)), read_labels(file)
    known = set(labels.indices(source))
    frames = source.frames([each for each in indices if each in known])
    return [example(frame, labels.truth(source, frame), int.from_bytes(drive.encode(), "big")) for frame in frames]


def learnable(options: Options, drive: str) -> list[Example]:
    """The first part of a drive, with the oracle's stored labels."""
    return _labelled(options.data, drive, spans(options, drive)[0])


def scores(options: Options, drives: Sequence[str], detect: Callable[[list[Image]], Any], every: int = 1) -> Row:
    """On the scored part of those drives: AP50 with classes weighted by their objects, and for each road group."""
    examples, humans = (
        [each for drive in drives for each in _labelled(options.data, drive, spans(options, drive)[1][::every], people)]
        for people in (False, True)
    )
    keys = [(each.drive, each.frame.index) for each in examples]
    found = dict(zip(keys, detect([each.frame.image for each in examples]), strict=True))
    row = {"ap50": DetectionExam(examples, "").accuracy([found[key] for key in sorted(keys)])[0]}
    for prefix, some in (
        ("", examples),
        ("human ", [each for each in humans if (each.drive, each.frame.index) in found]),
    ):
        groups = ap50(
            [found[each.drive, each.frame.index] for each in some], [each.truth for each in some], ROAD_GROUPS
        )
        row |= {prefix + name: value for name, value in groups.items()}
    return row


def sampled(
    sampler: Sampler,
    examples: Sequence[Example],
    period: float,
    random: np.random.Generator,
    student: Callable[[Example], Detections] | None = None,
) -> tuple[list[Example], int]:
    """The sampler's choice from one stretch, and the number of frames that the oracle would have had to label."""
    asked = set()

    def oracle(position: int) -> Detections:
        asked.add(position)
        return examples[position].truth.boxes

    frames = [each.frame for each in examples]
    stretch = Stretch(frames, (), oracle, None if student is None else lambda position: student(examples[position]))
    chosen = sampler.choose([stretch], period, random)[0]
    return [examples[each] for each in chosen], len(asked.union(chosen))


def validating(examples: Iterable[Example]) -> list[Example]:
    """The same frames, held out."""
    return [replace(each, validates=True) for each in examples]


def fitted(weights: Weights, training: Sequence[Example], settings: RetrainSettings) -> StagedModel:
    """The model of an update, or with no weights of a first bundle, short of bottlenecks and export."""
    schedule = Schedule(0, time.monotonic(), RunState(job=""))
    whole = not weights or settings.whole_updates == "always"
    course = begin(TASK, settings.backbone, weights, training, [], schedule, settings, whole)
    course.fit_exits()
    return course.model


def read_rows(file: Path) -> list[Row]:
    """The results so far."""
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def add_row(file: Path, row: Row) -> None:
    """Appends a result in one write, so that several processes may share the file."""
    with file.open("a") as lines:
        lines.write(json.dumps(row) + "\n")
    rounded = {key: round(each, 3) if isinstance(each, float) else each for key, each in row.items()}
    print(json.dumps(rounded), file=sys.stderr, flush=True)


def missing(file: Path, cases: Iterable[Row]) -> list[Row]:
    """The cases that have no row yet."""
    rows = read_rows(file)
    return [case for case in cases if not any(case.items() <= row.items() for row in rows)]


def workers(options: Options) -> ProcessPoolExecutor:
    """Fresh processes of one thread each. This one keeps to one thread too."""
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    _one_thread()
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(options.jobs, context, _begin_worker, (context.Semaphore(options.cpu_jobs),))


def wait_for(jobs: Iterable[Future[Any]]) -> None:
    """Waits for all. One that fails is shown, and ends the run only once the others have their results."""
    failures = 0
    for job in as_completed(jobs):
        if error := job.exception():
            traceback.print_exception(error)
            failures += 1
    if failures:
        raise SystemExit(f"{failures} of the jobs failed. Run it again for those, or with --report for the others.")


def spread(values: Sequence[float]) -> str:
    """The mean, and the standard deviation if there are several."""
    deviation = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{deviation}" if values else "-"


def _begin_worker(cpu_places: Any) -> None:
    if cpu_places.acquire(block=False):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    _one_thread()


def _one_thread() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
