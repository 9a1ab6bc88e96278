"""The rungs that offload, less those that are never the best choice."""

from dataclasses import dataclass

import numpy as np

from tandem.bundle.profile import StrategyProfile
from tandem.core.strategy import Strategy
from tandem.policy.ladder import Ladder

_GROWTH = 0.4  # a stream's payload grows with this power of the frames since the one before it


@dataclass(frozen=True, slots=True)
class Offer:
    """A rung that offloads."""

    rung: Strategy
    measured: StrategyProfile
    sending_steps: list[str]
    has_memory: bool


def growth(frames: float) -> float:
    """A payload's size with memory when every so many frames are sent, over its size when all are."""
    return float(max(frames, 1.0) ** _GROWTH)


def offers_of(ladder: Ladder) -> list[Offer]:
    """The most accurate first. One is left out if another with its tail is as good, and costs no more of anything."""
    manifest, profile = ladder.manifest, ladder.profile
    offers = [
        Offer(each, profile.strategies[each.name], manifest.sending_steps(each), manifest.has_memory(each))
        for each in ladder.rungs
        if each.kind != "local"
    ]
    offers.sort(key=lambda each: (-each.measured.accuracy, each.measured.bytes))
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
    return kept
