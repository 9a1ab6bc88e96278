"""A worker's first job: from a segment's video to labelled pictures."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.cloud.samples import Picture
from tandem.cloud.sampling import Stretch, sampler_for
from tandem.cloud.windows import Part
from tandem.core.answers import Detections
from tandem.core.errors import InputError, TandemError
from tandem.core.frame import Frame
from tandem.runtime.model import Model
from tandem.scoring.class_names import map_classes
from tandem.scoring.truth import Truth, truth_from_oracle
from tandem.storage.segment import Segment

if TYPE_CHECKING:
    from tandem.models.oracle import Oracle

_MAX_DECODED_BYTES = 1 << 30  # of one segment; the sampler sees only every n-th frame of a larger one

_students: dict[str, Model] = {}


class BadSegmentError(TandemError):
    """The fault lies with one upload."""


class _OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Labelled:
    """What came of a segment."""

    pictures: list[Picture]
    is_cut_short: bool  # by its time


@functools.cache
def loaded(oracle: str) -> "Oracle":
    """An oracle, which stays in this worker for its later jobs."""
    from tandem.models.oracle import open_oracle

    return open_oracle(oracle)


def prepare(oracle: str) -> tuple[str, ...]:
    """The oracle's classes, once it has shown that it runs, and all that training needs is imported."""
    import tandem.training.retraining  # noqa: F401

    return loaded(oracle).detect(np.zeros((192, 320, 3), np.uint8)).classes


def label_pictures(pictures: Sequence[Picture], oracle: str) -> list[Picture]:
    """The same pictures, with the oracle's truth for each class that their own labels don't have."""
    found = (truth_from_oracle(loaded(oracle).detect(each.frame().image), each.size) for each in pictures)
    return [replace(each, truth=_filled(each.truth, truth)) for each, truth in zip(pictures, found, strict=True)]


def _filled(given: Truth, oracles: Truth) -> Truth:
    own, found = given.boxes, oracles.boxes
    if not own.classes:
        return oracles
    others = tuple(name for name, partners in map_classes(found.classes, own.classes).pairs.items() if not partners)
    added = np.array([name in others for name in found.names], bool)
    found, classes = found[added], own.classes + others
    boxes = Detections(
        np.concatenate([own.xyxy, found.xyxy]),
        np.concatenate([own.scores, found.scores]),
        np.array([classes.index(name) for name in (*own.names, *found.names)], np.int64),
        classes,
    )
    return Truth(boxes, np.concatenate([given.ignored, oracles.ignored[added]]), given.regions)


def label_segment(
    content: bytes, part: Part, oracle: str, sampler: str, student: Bundle | None, seconds: float
) -> Labelled:
    """Evenly spaced held-out frames, and the sampler's choice of training frames. Past `seconds`, only one of each."""
    detect = loaded(oracle).detect
    deadline_s = time.monotonic() + seconds
    held_out, training, events = _decode(content, part)

    def asker(frames: Sequence[Frame], answers: dict[int, Detections]) -> Callable[[int], Detections]:
        def ask(position: int) -> Detections:
            if position not in answers:
                if answers and time.monotonic() > deadline_s:
                    raise _OutOfTimeError
                answers[position] = detect(frames[position].image)
            return answers[position]

        return ask

    held_answers: dict[int, Detections] = {}
    with suppress(_OutOfTimeError):
        list(map(asker(held_out, held_answers), range(len(held_out))))
    is_cut_short = len(held_answers) < len(held_out)

    answers: dict[int, Detections] = {}
    chosen: Sequence[int] = []
    if training:
        stretch = Stretch(training, events, asker(training, answers), _asker_of(student, training) if student else None)
        period, random = max(1, len(training) / part.training_frames), np.random.default_rng(int(part.name.token, 16))
        try:
            chosen = sorted(set(sampler_for(sampler).choose([stretch], period, random)[0]))
            list(map(stretch.oracle, chosen))
        except _OutOfTimeError:
            chosen, is_cut_short = [sorted(answers)[each] for each in _evenly(len(answers), part.training_frames)], True

    def picture(frame: Frame, found: Detections, is_held_out: bool) -> Picture:
        return Picture.of(part.name.upload_key, frame, truth_from_oracle(found, frame.image.shape[1::-1]), is_held_out)

    pictures = [picture(training[each], answers[each], False) for each in chosen]
    return Labelled(
        pictures + [picture(held_out[each], found, True) for each, found in held_answers.items()], is_cut_short
    )


def _decode(content: bytes, part: Part) -> tuple[list[Frame], list[Frame], set[int]]:
    """The held-out frames, those that the sampler may choose from, and the positions of events among those."""
    try:
        segment = Segment.read(content)
        stretch = range(math.ceil(part.held_out[0] * segment.count), math.floor(part.held_out[1] * segment.count))
        wanted = {stretch[each] for each in _evenly(len(stretch), part.held_out_frames)}
        end = round(part.training_end * segment.count) if part.training_frames else 0
        held_out, training, step = [], [], 0
        for frame in segment.frames():
            step = step or max(1, math.ceil((end + len(wanted)) * frame.image.nbytes / _MAX_DECODED_BYTES))
            if frame.index in wanted:
                held_out.append(frame)
            elif frame.index < end and frame.index % step == 0:
                training.append(frame)
    except InputError as error:
        raise BadSegmentError(str(error)) from error
    return held_out, training, {index // step for index in segment.events if index < end}


def _evenly(size: int, most: int) -> list[int]:
    count = min(size, most)
    return [int((number + 0.5) * size / count) for number in range(count)]


def _asker_of(student: Bundle, frames: Sequence[Frame]) -> Callable[[int], Detections]:
    if student.id not in _students:
        _students.clear()
        _students[student.id] = Model(student)
    return functools.cache(lambda position: _students[student.id].detect(frames[position].image))
