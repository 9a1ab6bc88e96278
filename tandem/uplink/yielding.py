"""How much of its rate the bridge may use, judged by how the inference's requests fare on the same link."""

import statistics
from collections import defaultdict, deque

_JUDGE_EVERY_S = 0.5
_LEAST_SHARE = 1 / 32  # so that an edge that is always late can't stop the uploads for good
_RECOVERY = 1.25  # in each second of calm
_TROUBLED_SHARE = 0.2
_CROWDED = ("late", "link_busy")
_REMEMBERED_TRIPS = 600
_QUEUED_FACTOR, _QUEUED_MS = 2.0, 10.0


class Yielding:
    """Halves the share while requests are late or queue, and raises it slowly after. `share` is for any thread."""

    def __init__(self) -> None:
        self.share = 1.0
        self._judged_s: float | None = None
        self._trips_ms: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_TRIPS))
        self._missed: list[bool] = []
        self._excess_ms: list[float] = []

    def hear(self, strategy: str, fallback: str, network_ms: float | None) -> None:
        """Takes a frame's report. `network_ms` is None unless the edge answered it."""
        if fallback in _CROWDED or network_ms is not None:
            self._missed.append(fallback in _CROWDED)
        if network_ms is not None:
            trips_ms = self._trips_ms[strategy]  # each strategy sends another number of bytes
            trips_ms.append(network_ms)
            self._excess_ms.append(network_ms - _QUEUED_FACTOR * min(trips_ms))

    def judge(self, now_s: float) -> None:
        """Moves the share by the reports since the last time. Call it a few times a second."""
        if self._judged_s is not None and now_s - self._judged_s < _JUDGE_EVERY_S:
            return
        passed_s = 0.0 if self._judged_s is None else min(now_s - self._judged_s, 60.0)
        is_missing = sum(self._missed) > _TROUBLED_SHARE * len(self._missed)
        is_queueing = bool(self._excess_ms) and statistics.median(self._excess_ms) > _QUEUED_MS
        factor = 0.5 if is_missing or is_queueing else _RECOVERY**passed_s
        self.share = min(1.0, max(_LEAST_SHARE, self.share * factor))
        self._judged_s, self._missed, self._excess_ms = now_s, [], []
