"""From a camera's frames to the spool: privacy, parking, blurring and events."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.uplink.blurring import Pairing, blur_heads
from tandem.uplink.cutting import Clip, Cutter
from tandem.uplink.encoding import check_encoder, shrunk
from tandem.uplink.parking import Parking
from tandem.uplink.settings import UplinkSettings
from tandem.uplink.spool import Spool
from tandem.uplink.spooling import Spooler

_LASTS_S = 2.0  # beyond a period: how long an event waits for a frame, and a frame's sign of life holds


class Recording:
    """For one thread, which no method but `close` keeps waiting. InputError at once if the encoder doesn't work."""

    def __init__(self, settings: UplinkSettings, spool: Spool, clock: Callable[[], float] = time.monotonic) -> None:
        check_encoder(settings)
        self.spooler = Spooler(settings, spool)
        self.frames = 0
        self.events = 0
        self._settings = settings
        self._clock = clock
        self._lasts_s = _LASTS_S + 1 / settings.fps
        self._cutter = Cutter(settings)
        self._parking = Parking(settings.parked_after_s, clock())
        self._pairing = Pairing()
        self._is_private = False
        self._event, self._event_s = "", -math.inf
        self._offered_s = self._paired_s = -math.inf

    def wants(self) -> bool:
        """Whether a frame that comes now is worth decoding."""
        now_s = self._offered_s = self._clock()
        if self._is_private or (self._parking.has_odometry(now_s) and self._parking.is_parked(now_s)):
            return False
        # Which frames will get detections isn't known yet.
        return self._settings.blur or self._cutter.is_due(now_s)

    def add_frame(self, frame: Frame) -> None:
        """Offers a frame."""
        if not self.wants():
            return
        if not self._settings.blur:
            self._record(frame, None)
        elif pair := self._pairing.add_frame(frame):
            self._record(*pair)

    def add_detections(self, stamp_ns: int, found: Detections) -> None:
        """Offers the boxes of the frame with that stamp, for blurring."""
        if pair := self._pairing.add_detections(stamp_ns, found):
            self._record(*pair)

    def add_odometry(self, speed_mps: float, yaw_radps: float) -> None:
        """Tells whether the vehicle moves."""
        self._parking.feel(speed_mps, yaw_radps, self._clock())

    def mark(self, event: str) -> None:
        """Marks the next frame that is recorded, and has a parked vehicle record."""
        if event and not self._is_private:
            now_s = self._clock()
            earlier = self._event.split(", ") if self._event and now_s - self._event_s < self._lasts_s else []
            self._event, self._event_s = ", ".join(dict.fromkeys([*earlier[:3], event])), now_s
            self._parking.wake(now_s)

    def set_private(self, is_private: bool) -> None:
        """Suspends or resumes. What was recorded before is kept."""
        self._is_private, self._event = is_private, ""
        self._pairing.clear()
        self._finish(self._cutter.cut())

    def tick(self) -> None:
        """Finishes the segment when no frame comes to do it."""
        self._finish(self._cutter.cut_if_over(self._clock()))

    def close(self) -> None:
        """Writes all that has been recorded."""
        self._finish(self._cutter.cut())
        self.spooler.close()

    def state(self) -> tuple[str, bool]:
        """What it is doing, and whether that is a fault."""
        now_s = self._clock()
        if self._is_private:
            return "suspended for privacy", False
        if now_s - self._offered_s > self._lasts_s:
            return "no frames are coming", True
        if self._parking.is_parked(now_s) and self._parking.has_odometry(now_s):
            return "parked, by odometry", False
        if self._settings.blur and now_s - self._paired_s > self._lasts_s:
            return "not recording: blur needs detections with each frame's own stamp", True
        if self._parking.is_parked(now_s):
            return "parked, by the camera", False
        return self.spooler.counts.fault or "recording", bool(self.spooler.counts.fault)

    def _record(self, frame: Frame, found: Detections | None) -> None:
        now_s = self._paired_s = self._clock()
        if not self._cutter.is_due(now_s):
            return
        self._parking.see(frame.image, now_s)
        if self._parking.is_parked(now_s):
            self._cutter.pass_over(now_s)
            return
        image = shrunk(frame.image, self._settings)
        if found is not None:
            image = blur_heads(image, found.scaled(*(image.shape[axis] / frame.image.shape[axis] for axis in (1, 0))))
        event, self._event = self._event if now_s - self._event_s < self._lasts_s else "", ""
        self.frames += 1
        self.events += bool(event)
        self._finish(self._cutter.add(replace(frame, image=image), now_s, event))

    def _finish(self, clip: Clip | None) -> None:
        if clip is not None:
            self.spooler.submit(clip, self._clock())
