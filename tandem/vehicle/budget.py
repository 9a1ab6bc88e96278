"""The month's cellular data, counted in a file that several processes may share."""

from __future__ import annotations

import calendar
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from tandem.core.files import locked, replace_durably

_LOG = logging.getLogger(__name__)


class _Ledger(BaseModel):
    format: Literal[1] = 1
    # By month, so that a clock that is wrong for a while neither clears the count nor blocks the next month.
    spent_bytes: dict[str, NonNegativeInt]


class DataBudget:
    """Counts in memory; only `save` touches the disk, and no fault of the disk is raised. Months are UTC's."""

    def __init__(self, path: Path, monthly_bytes: int, wall_clock: Callable[[], float] = time.time) -> None:
        self._path = path
        self._monthly_bytes = monthly_bytes
        self._wall_clock = wall_clock
        self._lock = threading.Lock()
        self._saved: Counter[str] = Counter()
        self._unsaved: Counter[str] = Counter()
        self._has_warned = False
        self.save()

    @property
    def left_bytes(self) -> int:
        """What may still be spent this month."""
        month = self._month()
        with self._lock:
            return max(0, self._monthly_bytes - self._saved[month] - self._unsaved[month])

    def driving_left_s(self, hours_a_day: float) -> float:
        """The driving to expect until the month ends. A day's driving may come at any hour, the last ones too."""
        now_s = self._wall_clock()
        year, month = time.gmtime(now_s)[:2]
        left_s = calendar.timegm((year + month // 12, month % 12 + 1, 1, 0, 0, 0)) - now_s
        days, rest_s = divmod(left_s, 24 * 3600)
        return days * hours_a_day * 3600 + min(rest_s, hours_a_day * 3600)

    def spend(self, count: int) -> None:
        """Counts bytes that crossed the link."""
        with self._lock:
            self._unsaved[self._month()] += count

    def save(self) -> None:
        """Adds this process's spending to the file, and learns that of the others. For one thread at a time."""
        try:
            with locked(self._path):
                self._merge()
        except OSError as error:
            if not self._has_warned:
                _LOG.warning(
                    "Can't keep the data count in %s: %s. Until that is mended, a restart forgets what was spent.",
                    self._path,
                    error.strerror,
                )
            self._has_warned = True
        else:
            self._has_warned = False

    def _merge(self) -> None:
        stored = self._read()
        with self._lock:
            self._saved |= stored
            adding = +self._unsaved
        total = self._saved + adding
        if total != stored:
            replace_durably(self._path, _Ledger(spent_bytes=total).model_dump_json().encode())
        with self._lock:
            self._saved, self._unsaved = total, self._unsaved - adding

    def _read(self) -> Counter[str]:
        try:
            return Counter(_Ledger.model_validate_json(self._path.read_bytes()).spent_bytes)
        except FileNotFoundError:
            return Counter()
        except ValidationError:
            aside = self._path.replace(self._path.with_suffix(".damaged"))
            _LOG.warning("The data count in %s was damaged, and is now %s. Counting starts anew.", self._path, aside)
            return Counter()

    def _month(self) -> str:
        return time.strftime("%Y-%m", time.gmtime(self._wall_clock()))
