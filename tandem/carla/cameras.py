"""The pictures of three cameras in one place, gathered by tick."""

import threading
from functools import partial
from typing import Any

import numpy as np

from tandem.core.errors import TandemError
from tandem.core.frame import Array

BLUEPRINTS = ("sensor.camera.rgb", "sensor.camera.depth", "sensor.camera.instance_segmentation")
_KEPT_TICKS = 8
_FIRST_WAIT_S = 0.1  # short, since a camera may miss its first ticks
_USUAL_WAIT_S = 2.0
_FAR_M = 1000.0
_FAR_CODE = 2**24 - 1


class Cameras:
    """CARLA delivers pictures on threads of its own, in any order, and some time after their tick."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._wait_s = _FIRST_WAIT_S
        self._missed_s = 0.0
        self._arrived = threading.Condition()
        self._ticks: dict[int, dict[str, Any]] = {}

    def listen(self, sensor: Any) -> None:
        """Gathers the pictures of a camera of one of the `BLUEPRINTS`."""
        sensor.listen(partial(self._keep, sensor.type_id))

    def take(self, tick: int) -> list[Any] | None:
        """That tick's image from each of the `BLUEPRINTS`, or None if one is missing. TandemError if none come."""
        with self._arrived:
            if not self._arrived.wait_for(lambda: len(self._ticks.get(tick, ())) == len(BLUEPRINTS), self._wait_s):
                self._missed_s += self._wait_s
                if self._missed_s >= self._timeout_s:
                    raise TandemError("CARLA's cameras send nothing. Turn its rendering on, and open its second port.")
                self._wait_s = min(2 * self._wait_s, self._timeout_s / 2)
                return None
            images = self._ticks.pop(tick)
        self._wait_s, self._missed_s = max(self._wait_s, _USUAL_WAIT_S), 0.0
        return [images[name] for name in BLUEPRINTS]

    def _keep(self, name: str, image: Any) -> None:
        with self._arrived:
            self._ticks.setdefault(image.frame, {})[name] = image
            if len(self._ticks) > _KEPT_TICKS:
                del self._ticks[min(self._ticks)]
            self._arrived.notify_all()


def bgra(image: Any) -> Array:
    """A copy of a `carla.Image`'s pixels: `raw_data` doesn't keep the image's memory alive."""
    return np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4).copy()


def depth_m(image: Any) -> Array:
    """A depth camera's distances along its axis, as float32. The sky is infinitely far."""
    codes = bgra(image).view(">u4")[..., 0] >> 8  # blue is the highest byte, and red the lowest
    return np.where(codes == _FAR_CODE, np.inf, codes * (_FAR_M / _FAR_CODE)).astype(np.float32)
