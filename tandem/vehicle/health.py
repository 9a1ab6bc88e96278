"""Whether the vehicle can see, and how well."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tandem.core.frame import Image
from tandem.vehicle.outcome import Fallback

State = Literal["ok", "degraded", "blind"]

_SAMPLES_A_SIDE = 48
_BLACK_LEVEL = 20  # video's black is 16, and a covered sensor has noise
_LIT_SHARE = 0.001


@dataclass(frozen=True, slots=True)
class Health:
    """The vehicle's state now, and its counts since it started."""

    state: State
    cause: str  # empty when the state is ok
    bundle_id: str = ""
    frames: int = 0  # submitted
    answered: int = 0
    from_edge: int = 0
    dropped: int = 0  # replaced by a newer frame before their turn
    bad_frames: int = 0
    overdue: int = 0  # answered after the deadline
    fallbacks: Mapping[Fallback, int] = field(default_factory=dict)
    budget_left_bytes: int = 0  # 0 with no edge


class CameraWatch:
    """Notices missing, frozen and black frames, from a sparse grid of their pixels."""

    def __init__(self, blind_after_ms: float) -> None:
        self._limit_s = blind_after_ms / 1e3
        self._sample = b""
        self._changed_s = 0.0
        self._seen_s: float | None = None
        self._is_black = False

    def see(self, image: Image, now_s: float) -> None:
        """Takes note of a frame that the model could use."""
        rows, columns = (max(1, side // _SAMPLES_A_SIDE) for side in image.shape[:2])
        grid = np.ascontiguousarray(image[::rows, ::columns])
        if (sample := grid.tobytes()) != self._sample:
            self._sample, self._changed_s = sample, now_s
        self._is_black = bool(np.count_nonzero(grid > _BLACK_LEVEL) <= _LIT_SHARE * grid.size)
        self._seen_s = now_s

    def fault(self, now_s: float) -> str:
        """Why the vehicle is blind; empty if it isn't."""
        if self._seen_s is None:
            return "frames missing: no usable frame has come yet"
        if now_s - self._seen_s > self._limit_s:
            return f"frames missing: no usable frame for {now_s - self._seen_s:.1f} s"
        if self._is_black:
            return "frames black: the camera shows nothing"
        if self._seen_s - self._changed_s > self._limit_s:
            return f"frames frozen: the same picture for {self._seen_s - self._changed_s:.1f} s"
        return ""
