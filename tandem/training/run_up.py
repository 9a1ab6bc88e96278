"""The frames before each validation frame, so that a codec with memory is measured as a running stream."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from tandem.core.frame import Frame, Image
from tandem.runtime.detect import fitted_size, resize
from tandem.training.frames import Drive, Example
from tandem.training.job import Job

_FRAMES = 6  # by then a stream's bytes are within 2% of a long one's, and its PSNR within 0.15 dB
_LEAST_FPS = 5  # slower video is stills to an encoder
_GAPS = (1, 1, 2, 4)  # in frames: a vehicle may leave some out
_PAIRS = 48
_MADE_UP_ZOOM = 0.02  # for each frame


class Footage(NamedTuple):
    """What a drive shows and its labelled frames don't."""

    camera_frame: Image | None = None  # of the size that the camera gives
    pairs: Iterable[tuple[Image, Image]] = ()  # to learn how features change
    run_ups: Sequence[Sequence[Image]] = ()  # one for each validation frame


def footage_for_features(job: Job, validation: Sequence[Example]) -> Footage:
    """Enough for feature codecs, which remember one frame."""
    before = run_ups(job.drives, validation, job.task.width, job.task.height, frames=1)
    return Footage(job.camera_frame, list(nearby_pairs(job, _PAIRS)), list(before))


def run_ups(
    drives: Sequence[Drive], examples: Sequence[Example], width: int, height: int, frames: int = _FRAMES
) -> Iterator[list[Image]]:
    """For each example, in an exam's order, the frames just before it, fitted to that size. Stills have none."""
    return _fitted_before(drives, [(each.drive, each.frame.index) for each in examples], width, height, frames)


def nearby_pairs(job: Job, most: int) -> Iterator[tuple[Image, Image]]:
    """Frames from just before training frames that a stream might send one after the other. Stills have none."""
    gaps = itertools.cycle(_GAPS)
    places = [(each.drive, each.index) for each in job.choices if not each.validates and _moves(job.drives[each.drive])]
    for frames in _fitted_before(job.drives, places[:most], job.task.width, job.task.height, max(_GAPS) + 1):
        if len(frames) > (gap := next(gaps)):
            yield frames[-1 - gap], frames[-1]


def made_up_run_up(image: Image) -> list[Image]:
    """Stands in for the frames before a still, since a key frame is sharper than a stream. Its bytes mean nothing."""
    return [_zoomed(image, _MADE_UP_ZOOM * gap) for gap in (3, 2, 1)]


def made_up_pairs(stills: Sequence[Image]) -> Iterator[tuple[Image, Image]]:
    """Stands in for `nearby_pairs`. Tables of changes that are fitted to these code real video about as well."""
    for image, gap in zip(stills[:: -(-len(stills) // _PAIRS)], itertools.cycle(_GAPS)):
        yield _zoomed(image, _MADE_UP_ZOOM * gap), image


def _zoomed(image: Image, share: float) -> Image:
    size = image.shape[1::-1]
    zoom = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 0, 1 + share)
    return np.asarray(cv2.warpAffine(image, zoom, size, flags=cv2.INTER_CUBIC), np.uint8)


def _fitted_before(
    drives: Sequence[Drive], places: Sequence[tuple[int, int]], width: int, height: int, count: int
) -> Iterator[list[Image]]:
    for drive, own in itertools.groupby(sorted(places), lambda each: each[0]):
        for frames in _before(drives[drive], [index for _, index in own], count):
            yield [resize(each.image, fitted_size(each.image.shape[1::-1], width, height)) for each in frames]


def _moves(drive: Drive) -> bool:
    return (drive.source.fps or 0) >= _LEAST_FPS


def _before(drive: Drive, indices: Sequence[int], count: int) -> Iterator[list[Frame]]:
    if not _moves(drive):
        yield from ([] for _ in indices)
        return
    wanted = {each for index in indices for each in range(max(0, index - count), index + 1)}
    frames = drive.source.frames(sorted(wanted))
    recent: deque[Frame] = deque(maxlen=count + 1)
    for index in indices:
        while (not recent or recent[-1].index < index) and (frame := next(frames, None)):
            recent.append(frame)
        yield [each for each in recent if index - count <= each.index < index]
