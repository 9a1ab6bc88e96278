"""Hides the heads of the people that a detector found."""

import math
from typing import Generic, TypeVar

import cv2
import numpy as np

from tandem.core.answers import Detections
from tandem.core.frame import Frame, Image

PEOPLE = frozenset({"person", "people", "pedestrian", "person_sitting", "rider", "cyclist", "bicyclist", "human"})
HEADS = frozenset({"face", "head"})

_HEAD_OF_HEIGHT = 0.22
_HEAD_OF_WIDTH = 0.6  # more than the above where the box holds only the upper body
_MARGIN, _MARGIN_ABOVE = 0.1, 0.35  # of the head's region: a small model's box often starts below the forehead
_CELLS = 3  # what is left of a head, along each side
_WAITING_FRAMES = 16  # half a second of a fast camera

_T = TypeVar("_T")


def blur_heads(image: Image, found: Detections) -> Image:
    """A copy of the picture with the top of each person's box reduced to a few colours."""
    blurred = image.copy()
    for (left, top, right, bottom), name in zip(found.xyxy.tolist(), found.names, strict=True):
        width, height = right - left, bottom - top
        if name.lower() not in PEOPLE | HEADS or not math.isfinite(width + height):
            continue
        if name.lower() in PEOPLE:
            height = min(height, max(_HEAD_OF_HEIGHT * height, _HEAD_OF_WIDTH * width))
        head = blurred[_widened(top, height, _MARGIN_ABOVE), _widened(left, width, _MARGIN)]
        if head.size:
            cells = cv2.resize(head, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
            head[:] = cv2.resize(cells, head.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return blurred


def _widened(start: float, length: float, before: float) -> slice:
    first, last = np.clip([start - before * length, start + (1 + _MARGIN) * length], 0, 10**6)
    return slice(math.floor(first), math.ceil(last))


class Pairing:
    """Brings each frame together with the detections of the same stamp, whichever comes first."""

    def __init__(self) -> None:
        self._frames = _Waiting[Frame]()
        self._found = _Waiting[Detections]()
        self._last_stamp_ns = 0

    def add_frame(self, frame: Frame) -> tuple[Frame, Detections] | None:
        """The pair, if it is now whole. A stamp that is 0 or repeated tells no frame from another, and has none."""
        before_ns, self._last_stamp_ns = self._last_stamp_ns, frame.stamp_ns
        if frame.stamp_ns < before_ns:  # a clock that starts again will use its stamps again
            self.clear()
        if frame.stamp_ns in (0, before_ns):
            self._frames.pop(frame.stamp_ns)
            return None
        if (found := self._found.pop(frame.stamp_ns)) is not None:
            return frame, found
        self._frames.add(frame.stamp_ns, frame)
        return None

    def add_detections(self, stamp_ns: int, found: Detections) -> tuple[Frame, Detections] | None:
        """The pair, if it is now whole."""
        if (frame := self._frames.pop(stamp_ns)) is not None:
            return frame, found
        self._found.add(stamp_ns, found)
        return None

    def clear(self) -> None:
        """Lets go of all that waits."""
        self._frames, self._found = _Waiting(), _Waiting()


class _Waiting(Generic[_T]):
    def __init__(self) -> None:
        self._by_stamp: dict[int, _T] = {}

    def add(self, stamp_ns: int, item: _T) -> None:
        self._by_stamp[stamp_ns] = item
        if len(self._by_stamp) > _WAITING_FRAMES:
            self.pop(next(iter(self._by_stamp)))

    def pop(self, stamp_ns: int) -> _T | None:
        return self._by_stamp.pop(stamp_ns, None)
