"""Spreads what is left of the month's data over the driving that is left."""

import math

_HORIZON_S = 10.0  # what was saved or overspent is made up for in about this time, and older savings go to the month


class Allowance:
    """An even pace, which rises to twice that after a quiet spell, and falls to nothing after a lavish one."""

    def __init__(self) -> None:
        self.bytes_per_s = math.inf
        self._saved_bytes = 0.0
        self._renewed_s: float | None = None

    def spend(self, count: int) -> None:
        """Counts bytes that the budget was charged."""
        self._saved_bytes -= count

    def renew(self, left_bytes: int, driving_left_s: float, now_s: float) -> None:
        """Sets `bytes_per_s`. With no driving to provide for, there is no limit."""
        passed_s, self._renewed_s = 0.0 if self._renewed_s is None else now_s - self._renewed_s, now_s
        pace = left_bytes / driving_left_s if driving_left_s > 0 else math.inf
        if pace == math.inf:
            self.bytes_per_s, self._saved_bytes = math.inf, 0.0
            return
        self._saved_bytes = min(max(self._saved_bytes + pace * passed_s, -pace * _HORIZON_S), pace * _HORIZON_S)
        self.bytes_per_s = pace + self._saved_bytes / _HORIZON_S
