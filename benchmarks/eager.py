"""The oracle's labelling and the student's training on a CPU, beside plain eager PyTorch.

    python -m benchmarks.eager DATA [--drive udacity_highway] [--frames 8] [--steps 32] [--threads 1]

Plain is float32 in PyTorch's own layout, with its own allocator and optimiser. The oracle is DETR-R50 at the same input
size. The student is the same model on the same batches, with the same layers frozen. Each variant has a process of its
own, and they take turns. "Without bfloat16" holds oneDNN to AVX-512 without it, as an older CPU would.
"""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers

from benchmarks.drives import TRAINED_SHARE, oracle_labels, video
from benchmarks.markdown import print_table
from tandem.bundle.manifest import IMAGE
from tandem.core.answers import Detections
from tandem.core.frame import Image
from tandem.core.memory import keep_freed_memory
from tandem.models.oracle import LONG_SIDE, MIN_SCORE, SHORT_SIDE, open_oracle
from tandem.scoring.precision import ap50
from tandem.scoring.truth import ORACLE_MIN_SCORE, truth_from_oracle
from tandem.sources.inputs import open_source
from tandem.tracking.association import overlaps
from tandem.training.architectures import lesson_for, new_detector
from tandem.training.fitting import as_input, fit_exits
from tandem.training.frames import examples
from tandem.training.job import open_job
from tandem.training.settings import DEFAULT_ORACLE, TrainSettings

PLAIN, OWN, OLD_CPU = VARIANTS = "Plain eager PyTorch", "Tandem", "Tandem, without bfloat16"
BATCH, TURN_STEPS, LESSON_FRAMES = 16, 8, 16

_job: Callable[..., object]  # a worker's


def oracle(variant: str, _: argparse.Namespace) -> Callable[[Image], Detections]:
    """What labels a picture."""
    if variant != PLAIN:
        return open_oracle(DEFAULT_ORACLE).detect
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    size = {"shortest_edge": SHORT_SIDE, "longest_edge": LONG_SIDE}
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_ORACLE, size=size)
    model = transformers.AutoModelForObjectDetection.from_pretrained(DEFAULT_ORACLE).eval()
    classes = tuple(model.config.id2label.get(each, "N/A") for each in range(max(model.config.id2label) + 1))

    @torch.no_grad()
    def detect(image: Image) -> Detections:
        output = model(**processor(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), return_tensors="pt"))
        found = processor.post_process_object_detection(output, MIN_SCORE, [image.shape[:2]])[0]
        return Detections(*(found[key].numpy() for key in ("boxes", "scores", "labels")), classes)

    return detect


def student(variant: str, options: argparse.Namespace) -> Callable[[int], None]:
    """What trains for a turn, on the batches of a seed."""
    settings, drive = TrainSettings(use_first=TRAINED_SHARE), (options.data, options.drive)
    job = open_job([str(video(*drive))], settings, [oracle_labels(*drive)])
    frames = list(examples(job.drives, job.choices[:LESSON_FRAMES], job.task.width, job.task.height))
    model, lesson = new_detector(job.task, settings.backbone), lesson_for(settings.backbone, frames)
    if variant != PLAIN:
        keep_freed_memory()
        model.to(memory_format=torch.channels_last)
        return lambda seed: fit_exits(model, lesson, [0.0] * TURN_STEPS, np.random.default_rng(seed))
    optimiser = torch.optim.AdamW([each for each in model.train().parameters() if each.requires_grad], 1e-4)

    def train(seed: int) -> None:
        random = np.random.default_rng(seed)
        for _ in range(TURN_STEPS):
            batch = lesson.batch(random, BATCH)
            tensors = model({IMAGE: as_input(batch.images, torch.device("cpu")).contiguous()}, model.exits)
            sum(lesson.loss(tensors[name], batch.targets) for name in model.exits).backward()
            optimiser.step()
            optimiser.zero_grad()

    return train


def _start(make: Callable[..., Callable[..., object]], variant: str, options: argparse.Namespace) -> None:
    global _job  # noqa: PLW0603
    if variant == OLD_CPU:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX512_CORE_VNNI"
        torch.cpu._is_avx512_bf16_supported = lambda: False
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    _job = make(variant, options)


def _timed(given: object) -> tuple[float, float, object]:
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    result = _job(given)
    return time.perf_counter() - start_s, time.process_time() - start_cpu_s, result


def in_turns(make: Callable[..., object], options: argparse.Namespace, inputs: Iterable[object]) -> dict[str, list]:
    """Each variant's wall and CPU seconds, and its result, for each input but the first, which warms it up."""
    with ExitStack() as stack:
        worker = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("fork"), _start)
        workers = {each: stack.enter_context(worker((make, each, options))) for each in VARIANTS}
        turns = [{name: each.submit(_timed, given).result() for name, each in workers.items()} for given in inputs]
    return {name: [turn[name] for turn in turns[1:]] for name in VARIANTS}


def speeds(runs: dict[str, list], jobs: int) -> Iterator[list[str]]:
    """For each variant: the wall and CPU ms of one of a turn's jobs, and how many times quicker each is than plain."""
    ms = {name: np.mean([turn[:2] for turn in turns], 0) * 1e3 / jobs for name, turns in runs.items()}
    for name, own in ms.items():
        yield [name, *(f"{each:,.0f}" for each in own), *(f"{each:.2f}" for each in ms[PLAIN] / own)]


def agreement(found: list[Detections], plain: list[Detections], size: tuple[int, int]) -> list[str]:
    """The lowest AP50 of a class against plain's sure boxes, and those boxes' mean IoU and change of score."""
    ious, changes = [], []
    for own, wanted in zip(found, plain, strict=True):
        sure = wanted[wanted.scores > ORACLE_MIN_SCORE]
        near = overlaps(sure.xyxy.clip(0, size * 2), own.xyxy.clip(0, size * 2)) * (sure.labels[:, None] == own.labels)
        ious += near.max(1).tolist()
        changes += np.abs(own.scores[near.argmax(1)] - sure.scores).tolist()
    lowest = min(ap50(found, [truth_from_oracle(each, size) for each in plain]).values())
    return [str(len(ious)), f"{lowest:.3f}", f"{np.mean(ious):.3f}", f"{np.mean(changes):.4f}"]


def main() -> None:
    """Prints a table for each."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="laid out as drives.py says")
    parser.add_argument("--drive", default="udacity_highway")
    parser.add_argument("--frames", type=int, default=8, help="for the oracle; 0 leaves it out")
    parser.add_argument("--steps", type=int, default=32, help="for the student; 0 leaves it out")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    head = ["ms", "CPU ms", "Times faster", "By CPU time"]
    print(f"{options.drive}, on {options.threads} thread(s). The target is twice as fast.\n")
    if options.frames:
        source = open_source(video(options.data, options.drive))
        indices = np.linspace(0, source.count() - 1, options.frames + 1).astype(int).tolist()
        images = [each.image for each in source.frames(indices)]
        runs = in_turns(oracle, options, images)
        found = {name: [turn[2] for turn in turns] for name, turns in runs.items()}
        rows = (row + agreement(found[row[0]], found[PLAIN], images[0].shape[1::-1]) for row in speeds(runs, 1))
        print_table(["Labelling a frame", *head, "Sure boxes", "Lowest AP50", "IoU", "Change of score"], rows)
    if options.steps:
        runs = in_turns(student, options, range(1 + max(1, options.steps // TURN_STEPS)))
        print_table([f"A step of {BATCH} crops", *head], speeds(runs, TURN_STEPS))


if __name__ == "__main__":
    main()
