"""Bytes a frame at AP50 0.85: the large tail beside low-latency H.264 and JPEG into the whole large model.

python -m benchmarks.large_tail BUNDLE DATA [--onto MIXED]    # minutes on a GPU, hours on a CPU

With --onto, a missing BUNDLE is made by grafting onto the long run's bundle, from the same first 70% of the drives.

AP50 is the mean of vehicles and people, against the large model's boxes on the clean frames, over the last quarter of
the drives of 10 fps or more. Each pixel codec is given its best size and quality, from the camera's own frame, and its
pictures reach the large model at the size at which that labelled them. The bundle's own pixel strategies
count among its settings.
"""

import argparse
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product, starmap
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.accuracy import mixed_inputs, train
from benchmarks.coding import (
    Coded,
    Point,
    print_comparison,
    print_streams,
    smooth_drives,
    streamed,
    through_h264,
    through_jpeg,
)
from benchmarks.drives import HUMAN, SMOOTH_DRIVES, held_out, human_labels, video
from benchmarks.markdown import print_table
from tandem.bundle.folder import Bundle
from tandem.core.answers import Detections
from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.models.accelerated import on_gpu
from tandem.models.hardware import best_device
from tandem.runtime.detect import DetectTask, fitted_size
from tandem.runtime.model import Model
from tandem.scoring.precision import ROAD_GROUPS, ap50
from tandem.scoring.truth import in_classes
from tandem.sources.inputs import open_source
from tandem.training.large_model import BOXES, LargeDetector

WANTED_AP50 = 0.85
LABELLED_SIZE = (1333, 576)
SCALES = (0.75, 0.5, 0.375)  # of the labelled size
BATCH = 16
CODECS = {"features": "large tail", "h264": "H.264", "jpeg": "JPEG"}

Through = Callable[[Sequence[Image], float], Coded]
Results = dict[str, list[tuple[Detections, int]]]  # for each drive, each frame's answer and bytes


class WholeModel:
    """The large model itself, on one drive's frames."""

    def __init__(self, bundle: Bundle, name: str, frames: Sequence[Image], fps: float) -> None:
        self._fps, self._source_size = fps, frames[0].shape[1::-1]
        width, height = size = fitted_size(self._source_size, *LABELLED_SIZE)
        task = bundle.manifest.task.model_copy(update={"width": width, "height": height})
        self._pictures = [
            cv2.resize(each, size, interpolation=cv2.INTER_AREA if size < self._source_size else cv2.INTER_LINEAR)
            for each in frames
        ]
        self._task, self._reading = DetectTask(task), bundle.manifest.calibration["large-jpeg-q75"]
        self._detector = LargeDetector(name, task, 1).eval().to(best_device(), memory_format=torch.channels_last)

    @torch.no_grad()
    def answers(self, through: Through) -> list[tuple[Detections, int]]:
        """Each frame's boxes and bytes, after a codec."""
        pictures, sizes = zip(*through(self._pictures, self._fps), strict=True)
        with torch.autocast("cuda", enabled=torch.cuda.is_available()):
            batches = torch.from_numpy(np.stack(pictures)).to(best_device()).permute(0, 3, 1, 2).split(BATCH)
            outputs = torch.cat([self._detector(each.float()) for each in batches]).float().cpu().numpy()
        replies = [self._task.reply(each[None], self._reading) for each in outputs]
        return [(self._task.answer(reply, self._source_size), size) for reply, size in zip(replies, sizes, strict=True)]


def rivals(most: int | None) -> Iterator[tuple[str, str, Through]]:
    """Each codec's name, setting and function; at most that many settings of each."""
    yield "uncoded", "", lambda pictures, _: ((each, each.nbytes) for each in pictures)
    for scale, crf in list(product(SCALES, (23, 27, 30, 33, 36)))[:most]:
        yield "H.264", f"x{scale} crf {crf}", partial(through_h264, scale=scale, crf=crf)
    for scale, quality in list(product(SCALES, (10, 15, 22, 32, 50)))[:most]:
        yield "JPEG", f"x{scale} q {quality}", partial(through_jpeg, scale=scale, quality=quality)


def results_of(
    model: Model, rungs: Sequence[Strategy], frames: dict[str, list[Image]], options: argparse.Namespace
) -> Iterator[tuple[str, str, Results]]:
    """The codec, the setting and the results of each of the bundle's strategies, and then of each rival."""
    for rung in rungs:
        codec = CODECS[model.manifest.codecs[rung.codec].kind] if rung.codec else "local"
        yield codec, rung.name, {drive: streamed(model, rung, images) for drive, images in frames.items()}
    if options.rivals == 0:
        return
    wholes = [
        WholeModel(model.bundle, options.large_model, images, open_source(video(options.data, drive)).fps)
        for drive, images in frames.items()
    ]
    with ThreadPoolExecutor(len(wholes) if torch.cuda.is_available() else 1) as pool:
        for codec, setting, through in rivals(options.rivals):
            answers = pool.map(partial(WholeModel.answers, through=through), wholes)
            yield codec, setting, dict(zip(frames, answers, strict=True))


def compare(model: Model, options: argparse.Namespace) -> None:
    """Prints the tables."""
    data, manifest = options.data, model.manifest
    drives = smooth_drives(data, options.frames, options.drive or SMOOTH_DRIVES)
    truths = [truth for samples in drives.values() for _, truth in samples]
    human = {
        drive: [
            in_classes(truth, manifest.task.classes)
            for _, truth in held_out(video(data, drive), human_labels(data, drive), options.frames)
        ]
        for drive in HUMAN
        if drive in drives
    }
    points: dict[str, list[Point]] = defaultdict(list)

    def row(codec: str, setting: str, results: Results) -> list[str]:
        answers = {drive: [answer for answer, _ in each] for drive, each in results.items()}
        groups = ap50([answer for each in answers.values() for answer in each], truths, ROAD_GROUPS)
        mean_bytes = statistics.fmean(size for each in results.values() for _, size in each)
        points[codec].append(point := Point(mean_bytes, statistics.fmean(groups.values()), setting))
        scores = [point.ap50, *(groups.get(each, math.nan) for each in ROAD_GROUPS)]
        scores += [ap50(answers[drive], each, ROAD_GROUPS)[HUMAN[drive]] for drive, each in human.items()]
        return [codec, setting, f"{mean_bytes:,.0f}", *(f"{each:.3f}" for each in scores)]

    large = [each for each in manifest.strategies if each.tail == BOXES]
    rungs = list(map(manifest.strategy, options.strategy)) if options.strategy else [model.default_strategy, *large]
    frames = {drive: [image for image, _ in samples] for drive, samples in drives.items()}
    head = ["Codec", "Setting", "Bytes", "AP50", *ROAD_GROUPS, *(f"Human: {HUMAN[each]}" for each in human)]
    print_table(head, starmap(row, results_of(model, rungs, frames, options)))
    for wanted_ap50 in (WANTED_AP50, *(each.ap50 for each in points["large tail"] if each.setting == "large-r2")):
        print_comparison({name: points[name] for name in CODECS.values()}, wanted_ap50)
    print_streams(model, (each for each in rungs if each.codec), list(drives.values()))
    print(f"The bundle's parts have {sum(map(len, model.bundle.parts.values())) / 1e6:.0f} MB.")


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large-model", default="facebook/detr-resnet-50", help="the one that the tail is from")
    parser.add_argument("--rivals", type=int, metavar="N", help="at most N settings of H.264 and of JPEG")
    parser.add_argument("--no-rivals", dest="rivals", action="store_const", const=0, help="only the bundle's own")
    parser.add_argument("--strategy", action="append", help="only this one of the bundle's; may be repeated")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--onto", type=Path, help="the bundle of `benchmarks.accuracy long`")
    parser.add_argument("--minutes", type=float, default=7.0, help="for the graft")
    parser.add_argument("--drive", action="append", choices=SMOOTH_DRIVES, help="only this one; may be repeated")
    parser.add_argument("--frames", type=int, help="cut each drive short, for a try")
    options = parser.parse_args()
    if options.onto and not options.bundle.exists():
        grafting = ["--onto", options.onto, "--large-tail", options.large_model]
        seconds = train([*mixed_inputs(options.data), *grafting], options.bundle, options.minutes)
        print(f"Grafted in {seconds:.0f} s.\n")
    compare((on_gpu() or Model)(Bundle.open(options.bundle), threads=options.threads), options)


if __name__ == "__main__":
    main()
