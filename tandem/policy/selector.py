"""Observation in, strategy out. A selector has no clock and no link, so it runs alike on a vehicle or simulated."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from tandem.core.strategy import Strategy


@dataclass(frozen=True, slots=True)
class Observation:
    """What is known when a frame's turn comes."""

    deadline_ms: float  # from the frame's arrival until its answer must be ready
    step_ms: Mapping[str, float]  # the vehicle's steps, as they would run now
    age_ms: float = 0.0  # how long the frame has waited already
    frame_interval_ms: float = math.inf
    can_offload: bool = False
    rtt_ms: float = 0.0
    rate_bps: float = math.inf
    payload_scale: float = 1.0  # payloads' size over the profile's
    edge_queue_ms: float = 0.0
    # For each tail that was tried of late, the edge's work time over the profile's. One may be on a GPU, and one not.
    edge_scales: Mapping[str, float] = field(default_factory=dict)
    shares_ms: Mapping[str, float] = field(default_factory=dict)  # by tail: the time between requests that an edge asks
    rate_spread: float = 0.0  # the deviation of the logarithm of the rate that the next request will meet
    backlog_ms: float = 0.0  # until the link has passed what was sent
    due_ms: float = math.inf  # until the next reply comes; inf with no request under way
    since_sent_ms: float = math.inf  # since the turn of the last frame that was sent
    stream: str = ""  # the strategy with memory whose next payload needn't be a key frame
    stream_scale: float = 1.0  # as `payload_scale`, for such payloads
    budget_bytes_per_s: float = math.inf  # what may be spent now, with the calls' overhead
    # With `rate_bps` and `deadline_ms`, these are the fleet paper's five values.
    latency_ms: float = 0.0  # of the last answers
    link_ms: float = 0.0  # the link's part in the last requests
    min_accuracy: float = 0.0
    at_s: float | None = None  # on any steady clock, for a selector that has a memory

    def busy_ms(self, steps: Iterable[str]) -> float:
        """How long the vehicle would take for those steps."""
        return sum(map(self.step_ms.__getitem__, steps))


@dataclass(frozen=True, slots=True)
class GatedStrategy(Strategy):
    """Runs each exit on its way, and stops at the first that is confident. Only the simulated cell heeds that."""

    thresholds: tuple[float, ...] = ()  # for the bundle's exits, shallowest first


class Selector(Protocol):
    """Chooses among the rungs of a Ladder."""

    def choose(self, observation: Observation) -> Strategy:
        """The strategy for one frame, with its fallback exit and its wait."""
