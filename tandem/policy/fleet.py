"""The selector `tandem`: each vehicle does what is best for it, less the price of what it takes from the others."""

import math
from dataclasses import replace

from tandem.core.strategy import Strategy
from tandem.policy.auto import FADING_MS, AutoSelector
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.fleet_reward import RewardSelector
from tandem.policy.ladder import Ladder
from tandem.policy.offers import Offer, frame_ms_of
from tandem.policy.prices import Prices
from tandem.policy.selector import Observation, Selector

_STREAM_MARGIN = 0.7  # of its bytes, that one more request adds to a stream, since its neighbour shrinks
_SHARE_USED = 0.85  # of the share that an overloaded edge names, so that its queue drains
_SLOWEST_MS = 3000.0  # between requests, at any price: they are how a vehicle learns that the crowd has gone


def fleet_selector(ladder: Ladder, policy: FleetPolicy, seed: int | None = None) -> Selector:
    """One vehicle's selector. It has a memory, so share it with no other. With no seed, its dither is random."""
    is_streaming = policy.stands_in and not policy.latency_weight
    return (StreamingSelector if is_streaming else RewardSelector)(ladder, policy, seed)


def fleet_selectors(ladder: Ladder, policy: FleetPolicy, vehicles: int, seed: int) -> list[Selector]:
    """One for each vehicle of a simulated cell."""
    return [fleet_selector(ladder, policy, (seed << 16) + vehicle) for vehicle in range(vehicles)]


class StreamingSelector(AutoSelector):
    """`auto`'s plans, with prices for congestion and a pace that needn't be whole frames. Uncrowded, it is `auto`."""

    def __init__(self, ladder: Ladder, policy: FleetPolicy, seed: int | None = None) -> None:
        super().__init__(ladder)
        self._prices = Prices(policy, seed)
        accuracies = [ladder.profile.strategies[each.name].accuracy for each in ladder.exits]
        self._unit = max(self._offers[0].accuracy - max(accuracies), 0.01) if self._offers else 0.0
        self._usual_ms = 0.0  # the work of the most accurate request that was tried of late
        self._edge_limit = policy.edge_limit

    def choose(self, observation: Observation) -> Strategy:
        """The best plan's rung if this frame is one to send, and else the best exit."""
        seen, least_price = observation, 0.0
        if seen.shares_ms and self._carried_share:  # the price at which this vehicle would choose its share's pace
            own, carried = self._gains(frame_ms_of(seen))
            x = max(seen.shares_ms.values()) / _SHARE_USED / FADING_MS
            least_price = own + carried * (1 - (1 + x) * math.exp(-x))
        self._prices.update(seen, least_price)
        works_ms = (each.work_ms(seen) for each in self._offers) if seen.edge_scales else ()
        self._usual_ms = next(filter(None, works_ms), 0.0)
        if self._carried_share and seen.edge_queue_ms > (limit_ms := self._edge_limit * seen.deadline_ms):
            seen = replace(seen, edge_queue_ms=limit_ms)  # the price is ending that queue, so an answer is worth a wait
        return super().choose(seen)

    def _gains(self, frame_ms: float) -> tuple[float, float]:
        """An answer gains the first share of its lead, and 1 - exp(-x) of the second in x fading times."""
        return 1 - self._carried_share, self._carried_share / (1 - math.exp(-frame_ms / FADING_MS))

    def _least_frames(self, offer: Offer, seen: Observation, frame_ms: float, edge_ms: float, lead: float) -> float:
        """The pace at which one more request would gain just its price, or a slower one if the edge asks for that."""
        if not self._carried_share:
            return super()._least_frames(offer, seen, frame_ms, edge_ms, lead)
        share_ms = seen.shares_ms.get(offer.rung.tail or "", 0.0) / _SHARE_USED
        least, (own, carried) = max(1, math.ceil(edge_ms / frame_ms), share_ms / frame_ms), self._gains(frame_ms)
        scale = _STREAM_MARGIN * seen.stream_scale if offer.has_memory else seen.payload_scale
        excess = self._toll(offer, seen, offer.measured.bytes * scale) / lead - own
        if excess <= 0 or excess >= carried:
            return least
        # The best x has x - log(1 + x) = y, which this solves to a few percent.
        y = -math.log(1 - excess / carried)
        return max(least, min((math.sqrt(2 * y) + 0.7 * y) * FADING_MS, _SLOWEST_MS) / frame_ms)

    def _toll(self, offer: Offer, seen: Observation, size: float) -> float:
        """Where no answer is carried, the edge skips a late request at no cost, so only the airtime has a price."""
        requests = (self._usual_ms and offer.work_ms(seen) / self._usual_ms) or 1.0
        return self._unit * (self._prices.request * requests * bool(self._carried_share) + self._prices.byte * size)

    def _whole_frames(self, every: float) -> int:
        return int(every + self._prices.draw)
