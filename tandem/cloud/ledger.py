"""The loop's progress, as one object in the store. It names segments, and holds nothing that was made from them."""

from __future__ import annotations

import time
from typing import Literal

from pydantic import BaseModel

from tandem.cloud.status import Amount, WindowSummary, read_record
from tandem.cloud.windows import Part
from tandem.storage.layout import LOOP
from tandem.storage.store import Store

DAY_S = 86_400
_KEY = f"{LOOP}ledger.json"
_RECENT_WINDOWS = 20


class Window(BaseModel):
    """A window that is under way."""

    number: int
    parts: list[Part]
    skipped: dict[str, Amount]  # by vehicle
    set_aside: dict[str, str] = {}  # why, by the upload's key
    cut_short: int = 0
    labelling_s: float = 0


class Ledger(BaseModel):
    """A window's plan is saved before any work on it, so a restart goes on with the same plan."""

    format: Literal[1] = 1
    seen: set[str] = set()  # the uploads that a window took or skipped, for as long as they exist
    open: Window | None = None
    windows: list[WindowSummary] = []  # the last few
    skipped: Amount = Amount()
    set_aside: int = 0
    work: list[tuple[float, float]] = []  # when it ended as a Unix time, and its seconds

    @classmethod
    def read(cls, store: Store) -> Ledger:
        """The stored ledger, or an empty one."""
        return read_record(store, _KEY, cls) or cls()

    def save(self, store: Store) -> None:
        """Replaces the stored ledger."""
        store.put(_KEY, self.model_dump_json().encode())

    @property
    def spent_s(self) -> float:
        """The time spent on labelling and training in the last 24 hours."""
        return sum(seconds for _, seconds in self._recent_work())

    def spend(self, seconds: float) -> None:
        """Counts work that has just ended."""
        self.work = [*self._recent_work(), (time.time(), seconds)]

    def begin(self, parts: list[Part], skipped: dict[str, Amount]) -> Window:
        """Opens the next window."""
        self.open = Window(number=self.windows[-1].number + 1 if self.windows else 1, parts=parts, skipped=skipped)
        for each in skipped.values():
            self.skipped.segments += each.segments
            self.skipped.video_s += each.video_s
        return self.open

    def close(self, summary: WindowSummary) -> None:
        """Ends the open window."""
        self.open, self.windows = None, [*self.windows, summary][-_RECENT_WINDOWS:]

    def _recent_work(self) -> list[tuple[float, float]]:
        return [each for each in self.work if abs(time.time() - each[0]) < DAY_S]
