"""Which frames the demo plays, and when it cuts the link."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tandem.core.errors import InputError
from tandem.sources.playback import STILLS_FPS, PlaybackSettings
from tandem.sources.source import Source

TRAINED_SHARE = 0.7
CUT_S = 3.0
_CUT_AT_S = 4.0
_SHORTEST_S = 13.0  # leaves time for the edge to come back
_LONGEST_S = 20.0
_SLOWEST_FPS, _FASTEST_FPS = 5.0, 30.0  # under 1 the vehicle counts as blind; two cores play three roles
_FEWEST_FRAMES = 10


@dataclass(frozen=True)
class Plan:
    """The part of a drive that training doesn't see."""

    playback: PlaybackSettings
    own_fps: float
    unseen_frames: int

    @classmethod
    def of(cls, source: Source) -> Plan:
        """InputError if the source is a camera, or is too short."""
        count = source.count()
        if count is None:
            raise InputError(f"{source.name} is a live camera, and the demo needs a recording. Name a video.")
        if count < _FEWEST_FRAMES:
            raise InputError(f"The demo needs {_FEWEST_FRAMES} frames or more, and {source.name} has {count}.")
        first = math.ceil(count * TRAINED_SHARE)
        own_fps = source.fps or STILLS_FPS
        fps = min(max(own_fps, _SLOWEST_FPS), _FASTEST_FPS)
        frames = min(max(count - first, round(_SHORTEST_S * fps)), round(_LONGEST_S * fps))
        playback = PlaybackSettings(source=source.name, fps=fps, first_frame=first, frames=frames, loop=True)
        return cls(playback, own_fps, count - first)

    @property
    def cut(self) -> range:
        """The played frames during which the link is to be down."""
        return range(round(_CUT_AT_S * self.playback.fps), round((_CUT_AT_S + CUT_S) * self.playback.fps))

    def describe(self) -> str:
        """What is played, in a sentence."""
        playback = self.playback
        last = playback.first_frame + min(playback.frames, self.unseen_frames) - 1
        text = f"frames {playback.first_frame} to {last}, from the last {1 - TRAINED_SHARE:.0%} of the drive"
        text += f", at {playback.fps:.3g} fps"
        if playback.fps != self.own_fps:
            text += f" (its own rate is {self.own_fps:.3g})"
        if playback.frames > self.unseen_frames:
            text += f", looped to {playback.frames / playback.fps:.0f} s to show before, during and after the cut"
        return text
