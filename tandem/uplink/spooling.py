"""Encodes clips into the spool, on a thread that no frame waits for."""

import itertools
import math
import secrets
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from tandem.core.errors import TandemError
from tandem.storage.layout import SegmentName
from tandem.uplink.cutting import Clip
from tandem.uplink.parking import changed_share, thumbnail
from tandem.uplink.settings import UplinkSettings
from tandem.uplink.spool import Spool

_MAX_HELD_CLIPS = 3
_EVENT_VALUE, _COUNTED_EVENTS = 1000, 5


@dataclass
class Spooling:
    """What became of the clips since the start."""

    segments: int = 0
    segment_bytes: int = 0
    dropped_segments: int = 0  # for want of room in the spool
    failed_segments: int = 0  # the encoder or the disk failed
    late_segments: int = 0  # the encoder was too far behind
    fault: str = ""  # of the newest clip


def value_of(clip: Clip) -> int:
    """What a clip is worth: its events first, then how much its view changes from one second to the next."""
    stride = max(1, round(len(clip.frames) / max(1.0, clip.end_s - clip.start_s)))
    views = [thumbnail(frame.image) for frame in clip.frames[::stride]]
    changes = [changed_share(*pair) for pair in itertools.pairwise(views)]
    return _EVENT_VALUE * min(len(clip.events), _COUNTED_EVENTS) + round(100 * sum(changes) / max(1, len(changes)))


class Spooler:
    """Holds a few clips at most."""

    def __init__(self, settings: UplinkSettings, spool: Spool) -> None:
        self.counts = Spooling()
        self._settings = settings
        self._spool = spool
        self._worker = ThreadPoolExecutor(1)
        self._jobs: deque[Future[None]] = deque()

    def submit(self, clip: Clip, now_s: float) -> None:
        """Returns at once. `now_s` is the time by the clip's clock."""
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()
        if len(self._jobs) >= _MAX_HELD_CLIPS:
            self.counts.late_segments += 1
            self.counts.fault = "the encoder is behind, so video is dropped: lower fps or max_pixels"
            return
        start_ms, end_ms = (max(0.0, time.time() - now_s + time_s) * 1e3 for time_s in (clip.start_s, clip.end_s))
        name = SegmentName(math.floor(start_ms), math.ceil(end_ms), self._spool.vehicle, secrets.token_hex(4))
        self._jobs.append(self._worker.submit(self._write, clip, name))

    def close(self) -> None:
        """Writes the clips that are left."""
        self._worker.shutdown()

    def _write(self, clip: Clip, name: SegmentName) -> None:
        settings, counts = self._settings, self.counts
        limit_bytes, keep_free_bytes = settings.spool_mb * 1e6, settings.keep_free_mb * 1e6
        try:
            content = clip.encoded(settings)
            dropped = self._spool.add(name, value_of(clip), content, limit_bytes, keep_free_bytes)
        except (TandemError, OSError) as error:
            counts.failed_segments += 1
            counts.fault = f"video is lost: {error}"
        else:
            counts.segment_bytes += len(content)
            counts.dropped_segments += dropped
            counts.fault = "the spool or its disk is full, so the least valuable video is dropped" if dropped else ""
            counts.segments += 1
