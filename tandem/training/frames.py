"""Chooses the frames to learn from and to validate on, and gets their truth."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.runtime.detect import fitted_size, resize
from tandem.scoring.truth import Truth
from tandem.sources.source import Source

MAX_FRAMES = 6000
MAX_VALIDATION_FRAMES = 240
MIN_FRAMES = 10
_MAX_BYTES = 2_700_000_000
_STILLS_FPS = 10  # a folder may hold a video's frames
_VALIDATION_SHARE = 0.14  # of each input, from its end
_GAP_S = 0.5  # between training and validation frames, so that none are neighbours
_VALIDATION_PERIOD = 4  # every fourth frame that is labelled validates
_ROUND_SHARE = 0.8  # of the time that is left


@dataclass(frozen=True)
class Drive:
    """An input, and what gives its frames' truth."""

    source: Source
    truth: Callable[[Frame], Truth]


@dataclass(frozen=True)
class Example:
    """A frame and its truth, both at the model's scale."""

    drive: int
    frame: Frame
    truth: Truth
    validates: bool


@dataclass(frozen=True, order=True)
class Choice:
    """A frame to label."""

    drive: int
    index: int
    validates: bool


def choose_frames(sources: Sequence[Source], indices: Sequence[Sequence[int]], pixels: int) -> list[Choice]:
    """Frames in the order in which to label them: however many time allows, they cover every drive evenly.

    There are no more than fit in memory at that many `pixels` each.
    """
    most = min(MAX_FRAMES, _MAX_BYTES // (3 * pixels))
    if (total := sum(map(len, indices))) < MIN_FRAMES:
        names = ", ".join(source.name for source in sources)
        raise InputError(f"Training needs {MIN_FRAMES} frames or more, and {names} gave {total}. Give a longer drive.")
    # Each stretch is a drive, or all the inputs that are too short to give a validation frame of their own.
    frames = [[(number, index) for index in each] for number, each in enumerate(indices)]
    stretches = [(each, source.fps) for each, source in zip(frames, sources, strict=True) if len(each) >= MIN_FRAMES]
    stretches.append(([frame for each in frames if len(each) < MIN_FRAMES for frame in each], None))
    training: list[tuple[int, int]] = []
    validation: list[tuple[int, int]] = []
    for stretch, fps in stretches:
        first = len(stretch) - round(len(stretch) * _VALIDATION_SHARE)
        gap = min(math.ceil(_GAP_S * (fps or _STILLS_FPS)), len(stretch) // 20)
        training += stretch[: first - gap]
        validation += stretch[first:]
    order = [Choice(*each, validates=False) for each in _coarse_to_fine(training, most)]
    for number, each in enumerate(_coarse_to_fine(validation, MAX_VALIDATION_FRAMES)):
        order.insert(number * _VALIDATION_PERIOD + 1, Choice(*each, validates=True))
    return order[:most]


def examples(
    drives: Sequence[Drive], choices: Sequence[Choice], width: int, height: int, seconds: float = math.inf
) -> Iterator[Example]:
    """The chosen frames, labelled: the first MIN_FRAMES, and as many more as `seconds` allow.

    A round passes once through the drives, so it takes all that the last round's pace leaves time for. One that falls
    behind, as when the cached labels run out, is planned anew: cut off at the end, it would miss whole stretches.
    """
    end_s, waiting, size = time.monotonic() + seconds, list(choices), MIN_FRAMES
    while planned := sorted(waiting[:size]):
        start_s, frame_s, undone = time.monotonic(), 0.0, set[Choice]()
        for done, (choice, frame) in enumerate(_read(drives, planned), 1):
            yield example_of(frame, drives[choice.drive].truth(frame), width, height, choice.drive, choice.validates)
            frame_s = (time.monotonic() - start_s) / done
            if done >= MIN_FRAMES and start_s + frame_s * len(planned) > end_s:
                undone = {each for each in planned if each > choice}
                break
        waiting = [each for each in waiting[:size] if each in undone] + waiting[size:]
        size = int(np.clip(_ROUND_SHARE * (end_s - time.monotonic()) / (frame_s + 1e-9), 0, len(waiting)))


def _read(drives: Sequence[Drive], in_order: Sequence[Choice]) -> Iterator[tuple[Choice, Frame]]:
    for number, own in itertools.groupby(in_order, lambda each: each.drive):
        by_index = {each.index: each for each in own}
        yield from ((by_index[frame.index], frame) for frame in drives[number].source.frames(list(by_index)))


def _coarse_to_fine(frames: list[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    """Counting in binary with the digits reversed keeps halving the gaps."""
    digits = len(frames).bit_length()
    positions = (int(f"{count:0{digits}b}"[::-1], 2) for count in range(min(1 << digits, 2 * most)))
    return [frames[position] for position in positions if position < len(frames)][:most]


def example_of(frame: Frame, truth: Truth, width: int, height: int, drive: int, validates: bool) -> Example:
    """The frame and its truth, scaled to fit a model's input."""
    frame_size = (frame.image.shape[1], frame.image.shape[0])
    size = fitted_size(frame_size, width, height)
    x, y = size[0] / frame_size[0], size[1] / frame_size[1]
    scaled = Truth(truth.boxes.scaled(x, y), truth.ignored, truth.regions * np.array([x, y, x, y], np.float32))
    return Example(drive, Frame(frame.index, resize(frame.image, size), frame.stamp_ns), scaled, validates)
