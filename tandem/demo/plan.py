"""Which of a drive's frames the camera plays, and which are kept from it for scoring."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tandem.core.errors import InputError
from tandem.sources.playback import STILLS_FPS
from tandem.sources.source import Source

FPS = 5  # two cores play the camera, the vehicle, the edge and the cloud
SEGMENT_FRAMES, WINDOW_SEGMENTS = 20, 4
# A lap is two whole windows, so each lap holds out the same two stretches from training.
LAP_FRAMES = 2 * WINDOW_SEGMENTS * SEGMENT_FRAMES
_ROUTE_SHARE, _UNSEEN_SHARE = 0.7, 0.25  # from the drive's start, and from its end
_UNSEEN_FRAMES = 24
_LONGEST_STEP_S = 0.5
_CLIPS = 16
_FEWEST_FRAMES = 10


@dataclass(frozen=True)
class Plan:
    """Frames by their index in the drive. A short drive has some more than once in `lap`."""

    lap: list[int]
    unseen: list[int]
    own_fps: float
    end: range  # the stretch that `unseen` is from

    @classmethod
    def of(cls, source: Source, learns: bool = True) -> Plan:
        """A demo that doesn't learn plays the drive's end. InputError for a camera, or a drive that is too short."""
        count = source.count()
        if count is None:
            raise InputError(f"{source.name} is a live camera, and the demo needs a recording. Name a video.")
        if count < _FEWEST_FRAMES:
            raise InputError(f"The demo needs {_FEWEST_FRAMES} frames or more, and {source.name} has {count}.")
        own_fps, route = source.fps or STILLS_FPS, math.floor(count * _ROUTE_SHARE)
        end = range(count - math.floor(count * _UNSEEN_SHARE), count)
        if not learns:
            return cls(_spread(range(route, count), LAP_FRAMES // 2, own_fps), [], own_fps, end)
        unseen = _spread(end, _UNSEEN_FRAMES, own_fps)
        return cls(_spread(range(route), LAP_FRAMES, own_fps), sorted(set(unseen)), own_fps, end)

    def describe(self) -> str:
        """What is played, for a sentence."""
        first, last = self.lap[0], self.lap[-1]
        return (
            f"{len(set(self.lap))} of the drive's frames {first} to {last} "
            f"({(last - first + 1) / self.own_fps:.0f} s), in laps of {len(self.lap) / FPS:g} s at {FPS} fps"
        )


def _spread(stretch: range, count: int, own_fps: float) -> list[int]:
    """Evenly; or in short clips if that would be sparse, since each jump costs the decoding from a key frame."""
    longest_step = max(1, round(_LONGEST_STEP_S * own_fps))
    if len(stretch) <= count * longest_step:
        return [stretch[number * len(stretch) // count] for number in range(count)]
    length = math.ceil(count / _CLIPS)
    return [
        stretch[number // length * length * len(stretch) // count + number % length * longest_step]
        for number in range(count)
    ]
