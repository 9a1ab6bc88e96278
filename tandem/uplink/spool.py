"""The finished segments that wait on the vehicle's disk. The files are the whole queue, so a restart loses nothing."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tandem.core.errors import InputError
from tandem.storage.folder import FolderStore
from tandem.storage.layout import UPLOADS, SegmentName
from tandem.storage.retention import keep_days, pictures
from tandem.storage.store import StoreError


@dataclass(frozen=True, order=True, slots=True)
class Spooled:
    """Sorts from the least valuable, and among equals from the oldest."""

    value: int
    name: SegmentName
    size: int
    stored_s: float = 0.0

    @property
    def key(self) -> str:
        """Its file's name holds its value."""
        return f"{self.name.upload_key.removesuffix('mp4')}{self.value}.mp4"


class Spool:
    """One process adds, and another takes. Each method may raise StoreError."""

    def __init__(self, state_folder: Path, vehicle: str) -> None:
        self.vehicle = vehicle
        self._root = state_folder / "spool" / vehicle
        self._files = FolderStore(self._root)

    def waiting(self) -> list[Spooled]:
        """The segments, the least valuable first."""
        found = ((name, entry, entry.key.split(".")[-2]) for name, entry in pictures(self._files, None, (UPLOADS,)))
        named = (
            Spooled(int(value), name, entry.size, entry.stored_s) for name, entry, value in found if value.isdecimal()
        )
        return sorted(named)

    def add(self, name: SegmentName, value: int, content: bytes, limit_bytes: float, keep_free_bytes: float) -> int:
        """Makes room for a segment. Returns how many were given up for that, which may be the new one alone."""
        new, present = Spooled(value, name, len(content)), self.waiting()
        used_bytes = sum(each.size for each in present)
        spare_bytes = max(0, self._free_bytes() - keep_free_bytes)
        excess_bytes = used_bytes + new.size - min(limit_bytes, used_bytes + spare_bytes)
        victims = []
        for each in present:
            if excess_bytes > 0 and each < new:
                victims.append(each)
                excess_bytes -= each.size
        if excess_bytes > 0:
            return 1
        self.remove(victims)
        self._files.put(new.key, content)
        return len(victims)

    def read(self, segment: Spooled) -> bytes:
        """Its bytes; MissingError if it has been given up meanwhile."""
        return self._files.get(segment.key)

    def remove(self, segments: Iterable[Spooled]) -> None:
        """Deletes them."""
        self._files.delete(each.key for each in segments)

    @property
    def keep_days(self) -> float:
        """The store's retention period as last heard, for a start out of its reach; 0 if there is none."""
        try:
            return keep_days(self._files)
        except (InputError, StoreError):
            return 0

    @keep_days.setter
    def keep_days(self, days: float) -> None:
        if days != self.keep_days:
            with suppress(StoreError):  # a full disk must not hold up the uploads that would empty it
                self._free_bytes()
                keep_days(self._files, days)

    def _free_bytes(self) -> int:
        """Makes the folder too, which only its owner may read."""
        try:
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            return shutil.disk_usage(self._root).free
        except OSError as error:
            raise StoreError(f"Can't use the spool {self._root}: {error.strerror}. Check state_folder.") from error
