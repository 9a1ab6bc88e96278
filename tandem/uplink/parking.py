"""Whether the vehicle stands: by its odometry, or without that by its camera."""

import math

import cv2
import numpy as np

from tandem.core.frame import Array, Image

_STANDING_MPS, _STANDING_RADPS = 0.05, 0.05
_ODOMETRY_LASTS_S = 3.0
_CELLS = (32, 18)
_CHANGED_LEVELS = 8  # a cell's mean is far steadier than a sensor's noise
_MOVED_SHARE = 0.04  # a distant passer-by changes fewer cells


def thumbnail(image: Image) -> Array:
    """The brightness of a few hundred cells."""
    sampled = cv2.resize(image, (4 * _CELLS[0], 4 * _CELLS[1]), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY), _CELLS, interpolation=cv2.INTER_AREA))


def changed_share(before: Array, after: Array) -> float:
    """The share of two thumbnails' cells that differ by more than a change of exposure."""
    difference = after.astype(np.int16) - before
    return float(np.mean(np.abs(difference - np.median(difference)) > _CHANGED_LEVELS))


class Parking:
    """A vehicle is parked once it has stood for a while, so the start of each stop is still recorded."""

    def __init__(self, after_s: float, now_s: float) -> None:
        self._after_s = after_s or math.inf
        self._moved_s = now_s
        self._odometry_s = -math.inf
        self._view: Array | None = None

    def feel(self, speed_mps: float, yaw_radps: float, now_s: float) -> None:
        """Takes a reading of the odometry."""
        if math.isfinite(speed_mps + yaw_radps):
            self._odometry_s = now_s
            if abs(speed_mps) > _STANDING_MPS or abs(yaw_radps) > _STANDING_RADPS:
                self.wake(now_s)

    def see(self, image: Image, now_s: float) -> None:
        """Compares a picture with the view at the last movement, so that the slowest crawl adds up."""
        if not self.has_odometry(now_s):
            view = thumbnail(image)
            if self._view is None or changed_share(self._view, view) > _MOVED_SHARE:
                self._view = view
                self.wake(now_s)

    def wake(self, now_s: float) -> None:
        """Starts the wait anew."""
        self._moved_s = now_s

    def has_odometry(self, now_s: float) -> bool:
        """Whether the odometry decides."""
        return now_s - self._odometry_s < _ODOMETRY_LASTS_S

    def is_parked(self, now_s: float) -> bool:
        """Whether there is nothing new to record."""
        return now_s - self._moved_s > self._after_s
