"""Gives each frame's boxes the depth image that was taken with it, whichever comes first."""

from collections import deque
from typing import Generic, TypeVar

from pydantic import Field

from tandem.core.settings import Settings

_Boxes = TypeVar("_Boxes")
_Depth = TypeVar("_Depth")


class PairingSettings(Settings):
    """Which depth image belongs to a frame."""

    max_skew_ms: float = Field(
        default=20, ge=0, le=1000, description="The most that a depth image's stamp may differ from its frame's."
    )
    wait_ms: float = Field(default=500, ge=0, le=10_000, description="How long boxes wait for their depth image.")
    history: int = Field(default=30, ge=1, le=300, description="How many depth images are kept for boxes to come.")


class Pairing(Generic[_Boxes, _Depth]):
    """Boxes leave in the order that they came. `unpaired` counts those that found no depth."""

    def __init__(self, settings: PairingSettings) -> None:
        self.unpaired = 0
        self._settings = settings
        self._depths: deque[tuple[int, _Depth]] = deque(maxlen=settings.history)
        self._waiting: deque[tuple[int, float, _Boxes]] = deque()

    def add_depth(self, stamp_ns: int, depth: _Depth) -> None:
        """Keeps a depth image. A stamp that runs backwards starts afresh."""
        if self._depths and stamp_ns <= self._depths[-1][0]:
            self._depths.clear()
        self._depths.append((stamp_ns, depth))

    def add_boxes(self, stamp_ns: int, boxes: _Boxes, now_s: float) -> None:
        """Lets a frame's boxes wait."""
        self._waiting.append((stamp_ns, now_s + self._settings.wait_ms / 1000, boxes))

    def take(self, now_s: float) -> list[tuple[_Boxes, _Depth]]:
        """The pairs that no later depth image can better."""
        pairs = []
        while self._waiting:
            stamp_ns, until_s, boxes = self._waiting[0]
            if now_s < until_s and not (self._depths and self._depths[-1][0] >= stamp_ns):
                break
            self._waiting.popleft()
            nearest = min(self._depths, key=lambda each: abs(each[0] - stamp_ns), default=None)
            if nearest is not None and abs(nearest[0] - stamp_ns) <= self._settings.max_skew_ms * 1e6:
                pairs.append((boxes, nearest[1]))
            else:
                self.unpaired += 1
        return pairs
