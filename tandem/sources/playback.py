"""Plays a recording as a camera would."""

import itertools
import threading
import time
from collections.abc import Iterator

from pydantic import Field

from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.core.settings import Settings
from tandem.sources.source import Source

STILLS_FPS = 10.0


class PlaybackSettings(Settings):
    """What is played, and how. A live camera takes only `source`."""

    source: str = Field(min_length=1, description="A video, a folder of images, or a camera: /dev/video0, zed.")
    fps: float = Field(
        default=0.0, ge=0, le=1000, description="Frames a second; 0 is the video's own rate, or 10 for images."
    )
    first_frame: int = Field(default=0, ge=0, description="The frame to start from, counted from 0.")
    frames: int = Field(default=0, ge=0, description="Stop after this many frames; 0 is no limit.")
    loop: bool = Field(default=False, description="At the end, go on from first_frame.")


def chosen_frames(source: Source, settings: PlaybackSettings) -> Iterator[Frame]:
    """The frames that are played, as fast as they are read."""
    count = source.count()
    assert count is not None, "a camera is read through Reopening"
    if settings.first_frame >= count:
        raise InputError(f"first_frame is {settings.first_frame}, and {source.name} has {count} frames. Lower it.")

    def passes() -> Iterator[Frame]:
        while True:
            frame = None
            for frame in source.frames(range(settings.first_frame, count)):
                yield frame
            if frame is None or not settings.loop:
                return

    return itertools.islice(passes(), settings.frames or None)


def play(source: Source, settings: PlaybackSettings, stop: threading.Event) -> Iterator[Frame]:
    """Each frame when it is due, until `stop` is set. After a stall, frames don't come in a burst."""
    period_s = 1 / (settings.fps or source.fps or STILLS_FPS)
    due_s = time.monotonic()
    for frame in chosen_frames(source, settings):
        if stop.wait(due_s - time.monotonic()):
            return
        yield frame
        due_s = max(due_s + period_s, time.monotonic() + period_s / 2)
