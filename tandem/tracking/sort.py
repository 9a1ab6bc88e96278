"""SORT, from Bewley et al., "Simple Online and Realtime Tracking" (ICIP 2016). It counts in frames, not in time."""

import itertools
import math
from dataclasses import replace

import numpy as np
from filterpy.kalman import KalmanFilter
from scipy.optimize import linear_sum_assignment

from tandem.core.answers import Detections
from tandem.core.frame import Array
from tandem.tracking.association import overlaps, trackable
from tandem.tracking.settings import SortSettings

# The paper gives no noise. These are deviations for each frame, as shares of the first box's side, area or ratio.
_MEASURED = np.array([0.03, 0.03, 0.1, 0.1])
_DRIFT = np.array([0.03, 0.03, 0.03, 0.03, 0.003, 0.003, 0.001])
_FIRST_SPEED = 1.0


class _Track:
    """The state is the centre, the area and the ratio of the sides, and then the speeds of all but the ratio."""

    def __init__(self, number: int, xyxy: Array, label: int, score: float) -> None:
        self.id, self.label, self.score = number, label, score
        self.hits = self.misses = 0  # in frames running
        first = _observed(xyxy)
        unit = np.array([np.sqrt(first[2]), np.sqrt(first[2]), first[2], first[3]])
        self._filter = kalman = KalmanFilter(dim_x=7, dim_z=4)
        kalman.x = np.concatenate([first, np.zeros(3)])
        kalman.F, kalman.H = np.eye(7) + np.eye(7, k=4), np.eye(4, 7)
        kalman.R = np.diag((_MEASURED * unit) ** 2)
        kalman.Q = np.diag((_DRIFT * np.concatenate([unit, unit[:3]])) ** 2)
        kalman.P = np.diag(np.concatenate([_MEASURED * unit, _FIRST_SPEED * unit[:3]]) ** 2)

    def predict(self) -> None:
        self._filter.predict()
        self.hits, self.misses = 0 if self.misses else self.hits, self.misses + 1

    def correct(self, xyxy: Array, score: float) -> None:
        self._filter.update(_observed(xyxy))
        self.hits, self.misses, self.score = self.hits + 1, 0, score

    def box(self) -> tuple[float, float, float, float]:
        x, y, area, ratio = self._filter.x[:4].tolist()
        area, ratio = max(area, 1e-9), max(ratio, 1e-9)
        half_width, half_height = math.sqrt(area * ratio) / 2, math.sqrt(area / ratio) / 2
        return x - half_width, y - half_height, x + half_width, y + half_height


class Sort:
    """Takes every frame's boxes in turn, an empty frame's too. Each class is tracked apart.

    As published, a filter's box may hang over the picture's edge. With `clip`, it stays where boxes have been.
    """

    def __init__(self, settings: SortSettings | None = None, clip: bool = True) -> None:
        self._settings, self._clip = settings or SortSettings(), clip
        self._tracks: list[_Track] = []
        self._ids = itertools.count(1)
        self._frames = 0
        self._reach = np.array(
            [[np.inf] * 2, [-np.inf] * 2], np.float32
        )  # of all boxes so far, which lie in the picture

    def update(self, found: Detections) -> Detections:
        """The confirmed tracks that have a box in this frame: the filters' boxes, with their `track_ids`."""
        found, settings = found[trackable(found.xyxy)], self._settings
        self._frames += 1
        corners = found.xyxy.reshape(-1, 2)
        self._reach = np.array(
            [np.vstack([corners, self._reach[0]]).min(0), np.vstack([corners, self._reach[1]]).max(0)]
        )
        for track in self._tracks:
            track.predict()
        expected = self._as_boxes(self._tracks, found.classes)
        near = overlaps(expected.xyxy, found.xyxy) * (expected.labels[:, None] == found.labels)
        pairs = np.array(linear_sum_assignment(near, maximize=True))
        pairs = pairs[:, near[pairs[0], pairs[1]] >= settings.min_iou]
        for row, box in zip(*pairs, strict=True):
            self._tracks[row].correct(found.xyxy[box], found.scores[box])
        for box in sorted(set(range(len(found))) - set(pairs[1].tolist())):
            self._tracks.append(_Track(next(self._ids), found.xyxy[box], found.labels[box], found.scores[box]))
        self._tracks = [each for each in self._tracks if each.misses <= settings.max_age]
        is_start = self._frames <= settings.min_hits  # no track could have passed its probation yet
        shown = [each for each in self._tracks if not each.misses and (is_start or each.hits >= settings.min_hits)]
        confirmed = self._as_boxes(shown, found.classes)
        return replace(confirmed, xyxy=confirmed.xyxy.clip(*np.tile(self._reach, 2))) if self._clip else confirmed

    @staticmethod
    def _as_boxes(tracks: list[_Track], classes: tuple[str, ...]) -> Detections:
        return Detections(
            np.array([each.box() for each in tracks], np.float32).reshape(-1, 4),
            np.array([each.score for each in tracks], np.float32),
            np.array([each.label for each in tracks], np.int64),
            classes,
            np.array([each.id for each in tracks], np.int64),
        )


def _observed(xyxy: Array) -> Array:
    left, top, right, bottom = xyxy.tolist()
    width, height = right - left, bottom - top
    return np.array([left + width / 2, top + height / 2, width * height, width / height])
