"""The keys of a store. Whatever shows or describes a segment is named after it, so it can be deleted by name."""

from __future__ import annotations

import re
from dataclasses import dataclass

UPLOADS = "uploads/"  # VEHICLE/SEGMENT.mp4, written by that vehicle
SAMPLES = "samples/"  # VEHICLE/SEGMENT.*, what the cloud made of that segment
STATUS = "status/"  # VEHICLE/*, written by that vehicle
RELEASES = "releases/"  # signed metadata, and the bundles' parts
LOOP = "loop/"  # the cloud's progress and reports, which hold no picture
PRIVACY = "privacy/"  # how long video is kept, and what has been forgotten

METADATA = f"{RELEASES}metadata/"
POLICY = f"{RELEASES}policy/"
PARTS = f"{RELEASES}parts/"
JOURNAL = f"{RELEASES}journal"  # the start of a folder's name: each release key has one
CERTIFICATES = f"{RELEASES}certificates/"
RETENTION = f"{PRIVACY}retention.json"
STATUS_FILES = UPDATES_FILE, RENEWAL_FILE, DOCTOR_FILE = "updates.json", "renewal.json", "doctor"

VEHICLE_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
END_OF_TIME_MS = 10**13 - 1  # the last that a key can hold

_KEY = re.compile(r"(?:uploads|samples)/([^/]+)/([0-9]{13})-([0-9]{13})-([0-9a-f]{8})\.[^/]+")


def status_key(vehicle: str, file: str) -> str:
    """Where one of a vehicle's `STATUS_FILES` is."""
    return f"{STATUS}{vehicle}/{file}"


@dataclass(frozen=True, order=True, slots=True)
class SegmentName:
    """Sorts by time. Times are Unix milliseconds by the vehicle's wall clock, and both ends are included."""

    start_ms: int
    end_ms: int
    vehicle: str
    token: str  # eight hex digits, which keep two segments apart when a clock repeats itself

    @classmethod
    def of(cls, key: str) -> SegmentName | None:
        """The segment that an upload is, or that a sample came from; None for any other key."""
        found = _KEY.fullmatch(key)
        return cls(int(found[2]), int(found[3]), found[1], found[4]) if found else None

    @property
    def upload_key(self) -> str:
        """Where its video is."""
        return f"{UPLOADS}{self._stem}.mp4"

    def sample_key(self, suffix: str) -> str:
        """Where something that was made from it is."""
        return f"{SAMPLES}{self._stem}.{suffix}"

    @property
    def _stem(self) -> str:
        return f"{self.vehicle}/{self.start_ms:013}-{self.end_ms:013}-{self.token}"
