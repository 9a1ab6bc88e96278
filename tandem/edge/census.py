"""Who calls the edge, and what is typical of them. Each vehicle has one voice, however much it says."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Collection
from dataclasses import astuple

from tandem.link.report import Report

QUORUM = 3  # so that no one vehicle's word is a median
_MOST_CAMERAS = 4  # of one vehicle
_PRESENT_S = 10.0
_REPORT_STANDS_S = 60.0


class Census:
    """For the thread that serves calls. Vehicles go by their certificates' names."""

    def __init__(self) -> None:
        self._probed_s: dict[str, float] = {}
        self._streams_s: dict[str, dict[int, float]] = {}  # by vehicle and stream, its last request
        self._reports: dict[str, tuple[Report, float]] = {}

    @property
    def has_reports(self) -> bool:
        """Whether any vehicle has ever asked for a policy. For any thread."""
        return bool(self._reports)

    def hear_probe(self, vehicle: str, report: Report | None, now_s: float) -> None:
        """Notes that a vehicle is there."""
        self._probed_s[vehicle] = now_s
        if report is not None:
            self._reports[vehicle] = report, now_s

    def hear_request(self, vehicle: str, stream: int, now_s: float) -> None:
        """Each camera has a stream of its own, which outlasts its connections."""
        streams_s = self._streams_s.setdefault(vehicle, {})
        streams_s[stream] = now_s
        if len(streams_s) > _MOST_CAMERAS:
            del streams_s[min(streams_s, key=streams_s.__getitem__)]

    def cameras(self, now_s: float) -> int:
        """Of all vehicles that are there, whatever their selectors."""
        since_s = now_s - _PRESENT_S
        present = (self._streams_s.get(name, {}) for name, at_s in self._probed_s.items() if at_s > since_s)
        return sum(max(1, sum(at_s > since_s for at_s in each.values())) for each in present)

    def reports(self, bundle_ids: Collection[str], now_s: float) -> list[Report]:
        """The last of each vehicle that runs one of those bundles."""
        fresh = (report for report, at_s in self._reports.values() if now_s < at_s + _REPORT_STANDS_S)
        return [each for each in fresh if each.bundle_id in bundle_ids]


def typical(reports: list[Report]) -> Report:
    """The commonest bundle, and the median of all else."""
    bundles, exits, *columns = zip(*map(astuple, reports), strict=True)
    commonest = Counter(sorted(bundles)).most_common(1)[0][0]
    return Report(commonest, statistics.median_high(exits), *map(statistics.median, columns))
