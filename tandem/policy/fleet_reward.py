"""`tandem` for a reward that weighs latency against accuracy, as the fleet paper's does. No answer is carried."""

import numpy as np

from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.policy.exits import Exits
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.ladder import Ladder
from tandem.policy.link_estimate import UPLINK_OVERHEAD_BYTES
from tandem.policy.offers import Offer, chance, frame_ms_of, offers_of
from tandem.policy.prices import Prices
from tandem.policy.selector import Observation

_LEAST_WEIGHT = 1e-3  # of accuracy, in which all else is counted
_UNIT = 0.1  # of all that a frame can earn: what prices are shares of


class RewardSelector:
    """All rungs are ranked at once by the most that they could earn, and only the first few are worked out."""

    def __init__(self, ladder: Ladder, policy: FleetPolicy, seed: int | None = None) -> None:
        measured = ladder.profile.strategies
        self._policy, self._prices = policy, Prices(policy, seed)
        self._exits, self._offers = Exits(ladder), offers_of(ladder)
        self._locals = [
            (each, measured[each.name].accuracy, ladder.manifest.vehicle_steps(each)) for each in ladder.exits
        ]
        self._tails = list(dict.fromkeys(each.rung.tail or "" for each in self._offers))
        # [offer]: accuracy, bytes, the vehicle's ms, and the edge's ms in the column of its tail.
        self._table: Array = np.zeros((len(self._offers), 3 + len(self._tails)))
        for row, each in zip(self._table, self._offers, strict=True):
            row[:2] = each.accuracy, each.measured.bytes
            row[3 + self._tails.index(each.rung.tail or "")] = each.measured.edge_ms
        self._first_ms = 0.0  # all the vehicle's steps, as they were when the table was filled in

    def choose(self, observation: Observation) -> Strategy:
        """The rung or the exit with the highest expected reward, less the prices."""
        seen, policy = observation, self._policy
        self._prices.update(seen)
        ms_price = policy.latency_weight * (1 - seen.min_accuracy) / seen.deadline_ms
        ms_price /= max(policy.accuracy_weight, _LEAST_WEIGHT)
        best, strategy = self._alone(seen, ms_price)
        if not (self._offers and seen.can_offload and seen.budget_bytes_per_s > 0):
            return strategy
        unit = _UNIT * (1 + ms_price * seen.deadline_ms)
        scales = [seen.edge_scales.get(tail, 0.0) for tail in self._tails]
        usual_ms = self._offers[0].measured.edge_ms * max(scales)
        work_price, byte_price = unit * self._prices.request / (usual_ms or np.inf), unit * self._prices.byte

        byte_ms, waits_ms = 8e3 * seen.payload_scale / seen.rate_bps, seen.rtt_ms + seen.edge_queue_ms
        weights = [
            (1, -ms_price * byte_ms - byte_price, -ms_price * (slowdown := self._slowdown(seen))),
            (0, byte_ms, slowdown),
        ]
        ceilings, needs_ms = (
            np.array([[*weights[0], *(-(ms_price + work_price) * each for each in scales)], [*weights[1], *scales]])
            @ self._table.T
        )
        ceilings[needs_ms > seen.deadline_ms - seen.age_ms - waits_ms] = -np.inf
        while ceilings[at := int(ceilings.argmax())] - ms_price * waits_ms > best:
            ceilings[at], offer = -np.inf, self._offers[at]
            worth, standby = self._worth(offer, seen, ms_price, byte_price)
            if (worth := worth - work_price * offer.work_ms(seen)) > best:
                rung = offer.rung
                best, strategy = worth, Strategy(rung.name, rung.kind, standby, rung.codec, rung.tail, seen.deadline_ms)
        return strategy

    def _alone(self, seen: Observation, ms_price: float) -> tuple[float, Strategy]:
        """The best exit. One that is late, or slower than the camera, answers nothing."""
        limit_ms, best = min(seen.deadline_ms - seen.age_ms, seen.frame_interval_ms), (-np.inf, self._locals[0][0])
        for each, accuracy, steps in self._locals:
            busy_ms = seen.busy_ms(steps)
            if (worth := accuracy * (busy_ms <= limit_ms) - ms_price * busy_ms) > best[0]:
                best = worth, each
        return best

    def _worth(self, offer: Offer, seen: Observation, ms_price: float, byte_price: float) -> tuple[float, str]:
        """What sending this frame should earn, and the exit that stands in. Nothing, if it isn't yet allowed."""
        frame_ms, stands_in = frame_ms_of(seen), self._policy.stands_in
        if not offer.is_allowed(seen, size := offer.size(seen, 1)):
            return -np.inf, ""
        transfer_ms = (size + UPLINK_OVERHEAD_BYTES * stands_in) * 8e3 / seen.rate_bps
        sending_ms = seen.busy_ms(offer.sending_steps)
        others_ms = max(sending_ms, seen.backlog_ms) + seen.rtt_ms + seen.edge_queue_ms + offer.work_ms(seen)
        spare_ms = min(seen.deadline_ms - seen.age_ms - others_ms, frame_ms) * (sending_ms <= frame_ms)
        in_time = chance(spare_ms, transfer_ms, seen.rate_spread)
        standby = self._exits.best(seen, offer.rung)
        accuracy = in_time * offer.accuracy + (1 - in_time) * max(standby.accuracy, 0.0) * stands_in
        return accuracy - ms_price * (others_ms + transfer_ms) - byte_price * size, standby.exit

    def _slowdown(self, seen: Observation) -> float:
        """Of the whole device, since the first frame. That is near enough for a ranking."""
        all_ms = sum(seen.step_ms.values())
        if not self._first_ms:
            self._first_ms = all_ms or 1.0
            self._table[:, 2] = [seen.busy_ms(each.sending_steps) for each in self._offers]
        return all_ms / self._first_ms
