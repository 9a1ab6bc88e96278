"""Observation in, strategy out. A selector has no clock and no link, so it runs alike on a vehicle or simulated."""

import math
from collections.abc import Mapping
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


class Selector(Protocol):
    """Chooses among the rungs of a Ladder."""

    def choose(self, observation: Observation) -> Strategy:
        """The strategy for one frame, with its fallback exit and its wait."""
