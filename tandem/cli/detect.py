"""`tandem detect`."""

import itertools
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

import tandem
from tandem.cli.arguments import BundleOption, Input, Threads, TopicOption, named_inputs
from tandem.core.errors import InputError

_MIN_DRAWN_SCORE = 0.5  # scores are calibrated, so such a box is more likely right than wrong


def detect(
    spec: Input,
    bundle: BundleOption,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .json list of boxes, or an .mp4 with them drawn in.")],
    strategy: Annotated[
        str | None, typer.Option(metavar="NAME", help="From `tandem info`. By default the most accurate local one.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(help=f"Leave out boxes below this. By default 0.05 in JSON, and {_MIN_DRAWN_SCORE} in a video."),
    ] = None,
    topic: TopicOption = "",
    threads: Threads = None,
) -> None:
    """Find the objects in every frame of INPUT. For a camera, Ctrl-C ends the recording."""
    from tandem.cli.progress import with_progress
    from tandem.core.answers import Detections
    from tandem.core.frame import Frame
    from tandem.reports.output import check_output, staged
    from tandem.reports.overlay import draw
    from tandem.reports.video import VideoWriter
    from tandem.scoring.label_formats import write_detections
    from tandem.sources.inputs import open_source
    from tandem.sources.playback import STILLS_FPS
    from tandem.sources.prefetch import prefetched

    if out.suffix.lower() not in (".json", ".mp4"):
        raise InputError(f"Can't tell what to write to {out}. End its name with .json for boxes or .mp4 for a video.")
    is_video = out.suffix.lower() == ".mp4"
    lowest_score = (_MIN_DRAWN_SCORE if is_video else 0.0) if min_score is None else min_score
    if not 0 <= lowest_score <= 1:
        raise InputError(f"--min-score is {min_score}. Give a number from 0 to 1.")
    [spec] = named_inputs([spec], topic)
    check_output(out, spec, bundle)
    source = open_source(spec)
    model = tandem.load(bundle, threads)
    task = model.manifest.task
    if task.kind != "detect":
        raise InputError(f"The task of the bundle {bundle} is to {task.kind}. Name one that detects.")
    name = (model.default_strategy if strategy is None else model.manifest.strategy(strategy)).name
    frames_done = boxes_done = 0

    def answers(frames: Iterator[Frame]) -> Iterator[tuple[Frame, Detections]]:
        nonlocal frames_done, boxes_done
        streams = model.streams()
        for frame in with_progress(prefetched(frames), source.count(), "Detecting"):
            found = model.detect(frame.image, name, streams)
            found = found[found.scores >= lowest_score]
            frames_done, boxes_done = frames_done + 1, boxes_done + len(found)
            yield frame, found

    start_s = time.monotonic()
    with ExitStack() as stack:
        frames = source.frames()
        if source.count() is None:
            interrupted = stack.enter_context(_catching_interrupt())
            frames = itertools.takewhile(lambda _: not interrupted.is_set(), frames)
            typer.echo(f"Reading {source.name}. Press Ctrl-C to finish.", err=True)
        if is_video:
            writer = stack.enter_context(VideoWriter(out, source.fps or STILLS_FPS))
            for frame, found in answers(frames):
                writer.write(draw(frame.image, found, f"frame {frame.index}  {name}"))
        else:
            file = stack.enter_context(stack.enter_context(staged(out)).open("w", encoding="utf-8"))
            class_ids = dict(zip(task.classes, task.class_ids, strict=True))
            write_detections(file, ((frame.index, found) for frame, found in answers(frames)), class_ids)
    rate = frames_done / (time.monotonic() - start_s)
    typer.echo(
        f"Wrote {out}: {boxes_done:,} boxes in {frames_done:,} frames, by {name}, at {rate:.0f} frames a second."
    )


@contextmanager
def _catching_interrupt() -> Iterator[threading.Event]:
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
