"""The frames before each validation frame, so that a codec with memory is measured as a running stream."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from tandem.core.frame import Frame, Image
from tandem.runtime.detect import fitted_size, resize
from tandem.sources.source import Source
from tandem.training.frames import Choice, Drive, Example

_FRAMES = 6  # by then a stream's bytes are within 2% of a long one's, and its PSNR within 0.15 dB
_LEAST_FPS = 5  # slower video is stills to an encoder
_GAPS = (1, 1, 2, 4)  # in frames: a vehicle may leave some out
_MADE_UP_ZOOMS = (1.06, 1.04, 1.02)


def run_ups(drives: Sequence[Drive], examples: Sequence[Example], width: int, height: int) -> Iterator[list[Image]]:
    """For each example, in an exam's order, the frames just before it, fitted to that size. Stills have none."""
    return _fitted_before(drives, [(each.drive, each.frame.index) for each in examples], width, height)


def nearby_pairs(
    drives: Sequence[Drive], choices: Sequence[Choice], width: int, height: int
) -> Iterator[tuple[Image, Image]]:
    """Frames from just before each choice that a stream might send one after the other. Stills have none."""
    gaps = itertools.cycle(_GAPS)
    for frames in _fitted_before(drives, [(each.drive, each.index) for each in choices], width, height):
        if len(frames) > (gap := next(gaps)):
            yield frames[-1 - gap], frames[-1]


def made_up_run_up(image: Image) -> list[Image]:
    """Stands in for the frames before a still, since a key frame is sharper than a stream. Its bytes mean nothing."""
    size = image.shape[1::-1]
    zooms = (cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 0, each) for each in _MADE_UP_ZOOMS)
    return [np.asarray(cv2.warpAffine(image, each, size, flags=cv2.INTER_CUBIC), np.uint8) for each in zooms]


def _fitted_before(
    drives: Sequence[Drive], places: Sequence[tuple[int, int]], width: int, height: int
) -> Iterator[list[Image]]:
    for drive, own in itertools.groupby(sorted(places), lambda each: each[0]):
        for frames in _before(drives[drive].source, [index for _, index in own]):
            yield [resize(each.image, fitted_size(each.image.shape[1::-1], width, height)) for each in frames]


def _before(source: Source, indices: Sequence[int]) -> Iterator[list[Frame]]:
    if (source.fps or 0) < _LEAST_FPS:
        yield from ([] for _ in indices)
        return
    frames = source.frames(sorted({each for index in indices for each in range(max(0, index - _FRAMES), index + 1)}))
    recent: deque[Frame] = deque(maxlen=_FRAMES + 1)
    for index in indices:
        while (not recent or recent[-1].index < index) and (frame := next(frames, None)):
            recent.append(frame)
        yield [each for each in recent if index - _FRAMES <= each.index < index]
