"""The rungs that offload, less those that are never the best choice."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tandem.bundle.profile import StrategyProfile
from tandem.core.strategy import Strategy
from tandem.link.pacing import CALL_OVERHEAD_BYTES
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Observation

_GROWTH = 0.4  # a stream's payload grows with this power of the frames since the one before it
_STREAM_LIFE_MS = 1000.0  # a key frame has this long to pay for itself
_LONGEST_INTERVAL_MS = 1000.0  # stands in for one that is unknown
_LEAST_SPREAD = 0.1


@dataclass(frozen=True, slots=True)
class Offer:
    """A rung that offloads."""

    rung: Strategy
    accuracy: float  # to expect
    measured: StrategyProfile
    sending_steps: list[str]
    has_memory: bool

    def work_ms(self, seen: Observation) -> float:
        """The edge's time for a request; 0 if the tail wasn't tried of late."""
        return self.measured.edge_ms * seen.edge_scales.get(self.rung.tail or "", 0.0)

    def size(self, seen: Observation, every: float) -> float:
        """A payload's bytes when every so many frames are sent, with its part of a key frame if one is needed."""
        measured = self.measured
        if not self.has_memory:
            return measured.bytes * seen.payload_scale
        key = max(measured.key_bytes, measured.bytes) * seen.payload_scale
        size = min(measured.bytes * seen.stream_scale * growth(every), key)
        if self.rung.name != seen.stream:
            size += (key - size) * min(every * frame_ms_of(seen) / _STREAM_LIFE_MS, 1.0)
        return size

    def is_allowed(self, seen: Observation, size: float) -> bool:
        """Whether the budget has paid for such a payload, and an overloaded edge's share lets it go now."""
        since_ms = max(seen.since_sent_ms, frame_ms_of(seen))
        is_affordable = size + CALL_OVERHEAD_BYTES <= seen.budget_bytes_per_s * since_ms / 1e3
        return is_affordable and since_ms >= seen.shares_ms.get(self.rung.tail or "", 0.0)


def frame_ms_of(seen: Observation) -> float:
    """The time between frames to plan with."""
    return min(max(seen.frame_interval_ms, 1.0), _LONGEST_INTERVAL_MS)


def chance(spare_ms: float, transfer_ms: float, spread: float) -> float:
    """That a transfer takes no more than the spare time, if its logarithm is normal."""
    if spare_ms <= 0 or transfer_ms == 0:
        return float(spare_ms > 0)
    return math.erfc(math.log(transfer_ms / spare_ms) / max(spread, _LEAST_SPREAD) / math.sqrt(2)) / 2


def growth(frames: float) -> float:
    """A payload's size with memory when every so many frames are sent, over its size when all are."""
    return float(max(frames, 1.0) ** _GROWTH)


@lru_cache(maxsize=1)  # the selectors of a simulated fleet share a ladder
def offers_of(ladder: Ladder) -> tuple[Offer, ...]:
    """The most accurate first. One is left out if another with its tail is as good, and costs no more of anything."""
    manifest, measured, expected = ladder.manifest, ladder.profile.strategies, ladder.expected_accuracy
    offers = [
        Offer(each, expected(each), measured[each.name], manifest.sending_steps(each), manifest.has_memory(each))
        for each in ladder.rungs
        if each.kind != "local"
    ]
    offers.sort(key=lambda each: (-each.accuracy, each.measured.bytes))
    kept: list[Offer] = []
    kept_costs = np.empty((len(offers), 5))
    kinds: dict[object, int] = {}
    for each in offers:
        # The graphs' FLOPs stand for their times, in which noise would make every rung the quickest at something.
        flops = sum(manifest.graphs[step].flops for step in each.sending_steps if step in manifest.graphs)
        depth = len(each.sending_steps)
        kind = kinds.setdefault((each.rung.tail, manifest.codecs[each.rung.codec or ""].kind), len(kinds))
        costs, others = (kind, each.measured.bytes, flops, depth, each.measured.edge_flops), kept_costs[: len(kept)]
        if not ((others <= costs).all(1) & (others[:, 0] == kind)).any():
            kept_costs[len(kept)] = costs
            kept.append(each)
    return tuple(kept)
