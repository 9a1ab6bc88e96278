"""Turns what happened to earlier frames into the observation for the next."""

import math
from collections import defaultdict
from collections.abc import Mapping

from tandem.bundle.manifest import HEAVY_FLOPS
from tandem.bundle.profile import StrategyProfile
from tandem.policy.estimates import LinkEstimate, Median
from tandem.policy.selector import Observation

_TRYING_SHARE = 0.02  # of the time, at most, that the edge spends on tries of a heavy tail that is too slow


class Observer:
    """The live estimates that outlast a model. Those of link and server turn hopeful when unused, so they are tried."""

    def __init__(self) -> None:
        self.link = LinkEstimate()
        self.frame_interval_ms = Median(math.inf)
        self._payload_scale = Median(1.0)
        self._edge_queue_ms = Median(0.0)
        self._edge_scales: defaultdict[str, Median] = defaultdict(lambda: Median(0.0))

    def observe_payload(self, measured: StrategyProfile, payload_bytes: int, now_s: float) -> None:
        """Takes the size of a strategy's payload."""
        if measured.bytes > 0:
            self._payload_scale.observe(payload_bytes / measured.bytes, now_s)

    def observe_edge(self, tail: str, measured: StrategyProfile, queue_ms: float, work_ms: float, now_s: float) -> None:
        """Takes the times that the server reports for a strategy."""
        self._edge_queue_ms.observe(queue_ms, now_s)
        if work_ms > 0 and measured.edge_ms > 0:
            least_life_s = work_ms / 1e3 / _TRYING_SHARE if measured.edge_flops >= HEAVY_FLOPS else 0.0
            self._edge_scales[tail].observe(work_ms / measured.edge_ms, now_s, least_life_s)

    def observation(
        self, step_ms: Mapping[str, float], deadline_ms: float, age_ms: float, can_offload: bool, now_s: float
    ) -> Observation:
        """What a selector gets for a frame of that age."""
        return Observation(
            deadline_ms=deadline_ms,
            step_ms=step_ms,
            age_ms=age_ms,
            frame_interval_ms=self.frame_interval_ms.estimate(now_s),
            can_offload=can_offload,
            rtt_ms=self.link.rtt_ms,
            rate_bps=self.link.rate_bps(now_s),
            payload_scale=self._payload_scale.estimate(now_s),
            edge_queue_ms=self._edge_queue_ms.estimate(now_s),
            edge_scales={tail: each.estimate(now_s) for tail, each in self._edge_scales.items()},
        )
