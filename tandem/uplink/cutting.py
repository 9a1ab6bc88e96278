"""Which frames are recorded, and where one segment ends and the next begins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tandem.core.frame import Frame
from tandem.uplink.encoding import encode_segment, shrunk
from tandem.uplink.settings import UplinkSettings

_EARLY = 0.1  # of a period: a frame that jitter brings this much too soon still counts
_GAP_S = 2.0  # beyond a period, in arrivals or in stamps
_MAX_HELD_BYTES = 64 * 10**6


@dataclass
class Clip:
    """The frames of a segment to be. Its times are the cutter's."""

    start_s: float
    end_s: float  # of its last frame
    frames: list[Frame] = field(default_factory=list)
    events: dict[int, str] = field(default_factory=dict)

    def encoded(self, settings: UplinkSettings) -> bytes:
        """Its segment."""
        count = len(self.frames)
        period_s = max((self.end_s - self.start_s) / max(1, count - 1), 1 / settings.fps)
        return encode_segment(self.frames, settings, self.events, count * period_s)


class Cutter:
    """Goes by a steady clock, so no stamp can raise the rate. A clip holds one size and one unbroken run of time."""

    def __init__(self, settings: UplinkSettings) -> None:
        self._settings = settings
        self._period_s = 1 / settings.fps
        self._due_s = -math.inf
        self._clip: Clip | None = None

    def is_due(self, now_s: float) -> bool:
        """Whether a frame that comes now is wanted."""
        return now_s >= self._due_s - _EARLY * self._period_s

    def pass_over(self, now_s: float) -> None:
        """Uses up the turn of the frame that is due."""
        self._due_s = (self._due_s if now_s < self._due_s + self._period_s else now_s) + self._period_s

    def add(self, frame: Frame, now_s: float, event: str = "") -> Clip | None:
        """Takes a frame that is due. Returns the clip before it, if the frame starts a new one."""
        self.pass_over(now_s)
        finished = self.cut_if_over(now_s) or (None if self._continues(frame) else self.cut())
        clip = self._clip = self._clip or Clip(now_s, now_s)
        if event:
            clip.events[len(clip.frames)] = event
        clip.frames.append(frame)
        clip.end_s = now_s
        return finished

    def cut_if_over(self, now_s: float) -> Clip | None:
        """The clip, if it is long enough or its camera has stopped."""
        if (clip := self._clip) is None:
            return None
        is_long = now_s - clip.start_s >= self._settings.segment_s - _EARLY * self._period_s
        is_large = len(clip.frames) * clip.frames[0].image.nbytes >= _MAX_HELD_BYTES
        return self.cut() if is_long or is_large or now_s - clip.end_s > self._period_s + _GAP_S else None

    def cut(self) -> Clip | None:
        """The clip as far as it has come."""
        clip, self._clip = self._clip, None
        return clip

    def _continues(self, frame: Frame) -> bool:
        if self._clip is None:
            return True
        last = self._clip.frames[-1]
        step_s = (frame.stamp_ns - last.stamp_ns) / 1e9
        return frame.image.shape == last.image.shape and 0 <= step_s <= self._period_s + _GAP_S


def segments_of(frames: Iterable[Frame], settings: UplinkSettings) -> Iterator[bytes]:
    """The segments that a moving vehicle makes of a recording, were its frames to come at their stamps."""
    cutter = Cutter(settings)
    for frame in frames:
        if cutter.is_due(now_s := frame.stamp_ns / 1e9):
            clip = cutter.add(Frame(frame.index, shrunk(frame.image, settings), frame.stamp_ns), now_s)
            if clip is not None:
                yield clip.encoded(settings)
    if (clip := cutter.cut()) is not None:
        yield clip.encoded(settings)
