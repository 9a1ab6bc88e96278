"""Follows the cloud's windows, and decides when it has had its turn."""

import time
from collections.abc import Callable
from pathlib import Path

from tandem.cloud.status import WindowSummary, read_status
from tandem.storage.opening import open_store

_WANTED_BUNDLES = 2
_PLANNED_WINDOWS, _MOST_WINDOWS = 3, 6
_OVERRUN = 1.15  # a window may start if it would end within this many times the minutes


class Learning:
    """The cloud takes three windows, and more until two bundles have passed, as far as they fit in `minutes`."""

    def __init__(
        self, store: Path, minutes: float, say: Callable[[str], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.windows: list[WindowSummary] = []
        self.is_over = False
        self._store = open_store(str(store))
        self._budget_s = 60 * minutes
        self._say, self._clock = say, clock
        self._activity = ""
        self._marks_s: list[float] = []  # when the first window began, and when each ended

    @property
    def accepted(self) -> list[str]:
        """The bundles that passed the gate, oldest first."""
        return [each.bundle for each in self.windows if each.passed and each.bundle]

    def catch_up(self) -> None:
        """Reads the cloud's status, and says what is new."""
        if self.is_over or (status := read_status(self._store)) is None:
            return
        for window in status.windows:
            if window.number > max((each.number for each in self.windows), default=-1):
                self._close(window)
        if status.activity != self._activity and not self.is_over:
            self._activity = status.activity
            if status.activity.startswith(("labelling", "training")):
                self._marks_s = self._marks_s or [self._clock()]
                self._say(f"The cloud is {status.activity}.")

    def _close(self, window: WindowSummary) -> None:
        self.windows.append(window)
        self._say(verdict(window))
        count, now_s = len(self.windows), self._clock()
        marks_s = self._marks_s = [*(self._marks_s or [now_s]), now_s]
        has_time = now_s - marks_s[0] + now_s - marks_s[-2] <= _OVERRUN * self._budget_s
        is_wanted = count < (_PLANNED_WINDOWS if len(self.accepted) >= _WANTED_BUNDLES else _MOST_WINDOWS)
        is_owed = count < _WANTED_BUNDLES + (not self.accepted)  # however slow the machine is
        self.is_over = not (is_owed or (is_wanted and has_time))


def verdict(window: WindowSummary) -> str:
    """What came of a window, in a line."""
    if window.bundle is None:
        return f"Window {window.number} gave no candidate. {window.reason}"
    if not window.passed:
        return f"The gate refused {window.bundle}, from window {window.number}. {window.reason}"
    rival = "" if window.parent_ap50 is None else f", against {window.parent_ap50:.3f},"
    return f"The gate passed {window.bundle}: AP50 {window.ap50:.3f}{rival} on its window's held-out frames."
