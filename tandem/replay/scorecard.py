"""Scores what a vehicle publishes as it comes, be the clock real or virtual."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tandem.core.answers import Detections
from tandem.replay.chance import parts_of
from tandem.replay.results import Timeline
from tandem.scoring.precision import Groups, Tally
from tandem.scoring.truth import Truth
from tandem.vehicle.outcome import Outcome

_MOST_BINS = 600
_LEAST_BIN_S = 0.5
_NOTHING = Detections.empty(())


@dataclass(frozen=True, slots=True)
class Judge:
    """A truth for each shot of the loop, or None for one that isn't scored."""

    truths: Sequence[Truth | None]
    groups: Groups


@dataclass(frozen=True, slots=True)
class Score:
    """A run's figures, as `Row` describes them."""

    ap50s: list[dict[str, float]]  # by judge, then by group
    ap50_without_part: tuple[float, ...]  # by the first judge
    late_share: float
    p50_ms: float
    p99_ms: float
    bytes_per_frame: float
    edge_share: float
    helped_share: float
    strategy_shares: dict[str, float]
    timeline: Timeline
    shown: dict[int, tuple[Detections, str]]  # for the frames that were asked for: the boxes, and their strategy

    def ap50(self, judge: int = 0) -> float:
        """The mean over the judge's groups; 0 if no frame of the run had any truth."""
        return statistics.fmean(self.ap50s[judge].values() or [0])


def bins_of(duration_s: float) -> tuple[float, int]:
    """The length and the number of a timeline's bins."""
    bin_s = _LEAST_BIN_S * math.ceil(duration_s / _MOST_BINS / _LEAST_BIN_S)
    return bin_s, math.ceil(duration_s / bin_s)


class Scorecard:
    """Streaming AP: each camera frame gets its own answer if that was in time, or else the newest by its deadline."""

    def __init__(
        self,
        arrivals_s: Sequence[float],
        duration_s: float,
        deadline_ms: float,
        judges: Sequence[Judge],
        shown: Collection[int] = (),
    ) -> None:
        """An outcome's frame has its place in `arrivals_s` for its index."""
        self._arrivals_s, self._deadline_ms, self._wanted = arrivals_s, deadline_ms, shown
        self._tallies = [(each.truths, Tally(each.groups)) for each in judges]
        scored = [at for at, truth in enumerate(judges[0].truths[: len(arrivals_s)]) if truth is not None]
        self._parts = dict(zip(scored, parts_of([arrivals_s[at] for at in scored]), strict=True))  # by shot
        self._bin_s, bins = bins_of(duration_s)
        self._ran: list[Counter[str]] = [Counter() for _ in range(bins)]
        self._sent_bytes, self._helped = [0] * bins, [0] * bins
        self._ages_ms: list[float] = []
        self._from_edge = self._settled = 0
        self._newest = _NOTHING, ""
        self._in_time: dict[int, tuple[Detections, str]] = {}  # until their frames are scored
        self._shown: dict[int, tuple[Detections, str]] = {}

    def take(self, outcome: Outcome) -> None:
        """Takes the next outcome."""
        assert isinstance(outcome.answer, Detections)
        number = outcome.frame.index
        arrived_s = self._arrivals_s[number]
        self._settle(arrived_s + (outcome.age_ms - self._deadline_ms) / 1e3)
        ran = outcome.strategy.name if outcome.bytes_sent else outcome.strategy.exit
        self._newest = outcome.answer, ran
        self._ages_ms.append(outcome.age_ms)
        if outcome.age_ms <= self._deadline_ms:
            self._in_time[number] = self._newest
            self._from_edge += outcome.answered_by == "edge"
        at = int(arrived_s / self._bin_s)
        self._ran[at][ran] += 1
        self._sent_bytes[at] += outcome.bytes_sent
        self._helped[at] += outcome.answered_by == "edge" or outcome.carried_ms is not None

    def score(self) -> Score:
        """The figures, once the last outcome has come."""
        frames, ages_ms = len(self._arrivals_s), np.array(self._ages_ms)
        self._settle(math.inf)
        without = self._tallies[0][1].ap50_without(sorted(set(self._parts.values())))
        p50_ms, p99_ms = np.quantile(ages_ms, [0.5, 0.99]).tolist()
        timeline = Timeline(
            strategy=tuple(each.most_common(1)[0][0] if each else "" for each in self._ran),
            sent_bps=tuple(8 * each / self._bin_s for each in self._sent_bytes),
            edge_share=tuple(helped / (ran.total() or 1) for helped, ran in zip(self._helped, self._ran, strict=True)),
        )
        return Score(
            ap50s=[tally.ap50() for _, tally in self._tallies],
            ap50_without_part=tuple(statistics.fmean(each.values() or [0]) for each in without),
            late_share=1 - int((ages_ms <= self._deadline_ms).sum()) / frames,
            p50_ms=p50_ms,
            p99_ms=p99_ms,
            bytes_per_frame=sum(self._sent_bytes) / frames,
            edge_share=self._from_edge / frames,
            helped_share=sum(self._helped) / frames,
            strategy_shares={name: count / frames for name, count in sum(self._ran, Counter[str]()).most_common()},
            timeline=timeline,
            shown=self._shown,
        )

    def _settle(self, arrived_before_s: float) -> None:
        """Scores the frames whose deadline has passed."""
        while (number := self._settled) < len(self._arrivals_s) and self._arrivals_s[number] < arrived_before_s:
            answer = self._in_time.pop(number, self._newest)
            for truths, tally in self._tallies:
                if (truth := truths[shot := number % len(truths)]) is not None:
                    tally.add(answer[0], truth, self._parts.get(shot, 0))
            if number in self._wanted:
                self._shown[number] = answer
            self._settled += 1
