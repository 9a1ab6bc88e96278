"""Turns what happened to earlier frames into the observation for the next."""

import math
from collections import defaultdict
from collections.abc import Mapping

from tandem.bundle.manifest import HEAVY_FLOPS
from tandem.bundle.profile import StrategyProfile
from tandem.link.wire import Reply
from tandem.policy.allowance import Allowance
from tandem.policy.estimates import Median
from tandem.policy.link_estimate import LinkEstimate
from tandem.policy.offers import growth
from tandem.policy.selector import Observation

_TRYING_SHARE = 0.02  # of the time, at most, that the edge spends on tries of a heavy tail that is too slow
_SCENE_S = 10.0  # for which a stream's sizes tell how much moves in the picture
_SHARE_STANDS_S, _SHARE_STANDS_TURNS = 5.0, 4  # whichever is longer


class Observer:
    """The live estimates that outlast a model. Those of link and server turn hopeful when unused, so they are tried."""

    def __init__(self) -> None:
        self.link = LinkEstimate()
        self.allowance = Allowance()
        self.frame_interval_ms = Median(math.inf)
        self.latency_ms = Median(0.0)
        self.link_ms = Median(0.0)
        self._payload_scale = Median(1.0)
        self._stream_scale = Median(1.0)
        self._sent_s = -math.inf
        self.forget_edge()

    def forget_edge(self) -> None:
        """Drops what is known of the server, since requests go to another."""
        self._edge_queue_ms = Median(0.0)
        self._edge_scales: defaultdict[str, Median] = defaultdict(lambda: Median(0.0))
        self._shares: dict[str, tuple[float, float]] = {}  # by tail: ms, and until when

    def observe_payload(self, measured: StrategyProfile, size: int, follows: bool, turn_s: float) -> None:
        """Takes the size of a payload that was sent. It `follows` if it refers to the one before it."""
        if follows and measured.bytes > 0:
            frames = (turn_s - self._sent_s) * 1e3 / max(self.frame_interval_ms.estimate(turn_s), 1.0)
            self._stream_scale.observe(size / measured.bytes / growth(frames), turn_s, _SCENE_S)
        elif expected := measured.key_bytes or measured.bytes:
            self._payload_scale.observe(size / expected, turn_s)
        self._sent_s = turn_s

    def observe_edge(self, tail: str, measured: StrategyProfile, reply: Reply, now_s: float) -> None:
        """Takes what the server reports for a strategy."""
        self._edge_queue_ms.observe(reply.queue_ms, now_s)
        if reply.work_ms > 0 and measured.edge_ms > 0:
            least_life_s = reply.work_ms / 1e3 / _TRYING_SHARE if measured.edge_flops >= HEAVY_FLOPS else 0.0
            self._edge_scales[tail].observe(reply.work_ms / measured.edge_ms, now_s, least_life_s)
        if share_ms := reply.share_ms:
            self._shares[tail] = share_ms, now_s + max(_SHARE_STANDS_S, _SHARE_STANDS_TURNS * share_ms / 1e3)

    def edge_ms(self, tail: str, measured: StrategyProfile, now_s: float) -> float | None:
        """The time that a request should spend at the edge; None if its tail wasn't tried of late."""
        scale = self._edge_scales[tail].estimate(now_s)
        return measured.edge_ms * scale + self._edge_queue_ms.estimate(now_s) if scale else None

    def observation(
        self,
        step_ms: Mapping[str, float],
        deadline_ms: float,
        age_ms: float,
        can_offload: bool,
        now_s: float,
        stream: str = "",
    ) -> Observation:
        """What a selector gets for a frame of that age."""
        outlook = self.link.outlook(now_s)
        return Observation(
            deadline_ms=deadline_ms,
            step_ms=step_ms,
            age_ms=age_ms,
            frame_interval_ms=self.frame_interval_ms.estimate(now_s),
            can_offload=can_offload,
            rtt_ms=self.link.rtt_ms,
            rate_bps=outlook.rate_bps,
            payload_scale=self._payload_scale.estimate(now_s),
            edge_queue_ms=self._edge_queue_ms.estimate(now_s),
            edge_scales={tail: each.estimate(now_s) for tail, each in self._edge_scales.items()},
            shares_ms={tail: share_ms for tail, (share_ms, until_s) in self._shares.items() if now_s < until_s},
            rate_spread=outlook.rate_spread,
            backlog_ms=outlook.backlog_ms,
            due_ms=outlook.due_ms,
            since_sent_ms=(now_s - self._sent_s) * 1e3,
            stream=stream,
            stream_scale=self._stream_scale.estimate(now_s),
            budget_bytes_per_s=self.allowance.bytes_per_s,
            latency_ms=self.latency_ms.estimate(now_s),
            link_ms=self.link_ms.estimate(now_s),
            at_s=now_s,
        )
