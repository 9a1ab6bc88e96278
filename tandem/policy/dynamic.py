"""The selector `dynamic`: the quickest of the strategies that are nearly as accurate as the unsplit model."""

import math
import random
from dataclasses import replace

from tandem.core.strategy import Strategy
from tandem.policy.exits import Exits
from tandem.policy.ladder import Ladder
from tandem.policy.link_estimate import UPLINK_OVERHEAD_BYTES
from tandem.policy.offers import Offer, frame_ms_of, offers_of
from tandem.policy.selector import Observation

KEPT_SHARE = 0.98  # of the best exit's accuracy, or of a policy's reward
# Both are fitted to Rayleigh fading.
_SKEW = 0.7  # a log-normal's mean has 0.5, but deep fades are commoner than in one
_HOLD_UP = 0.85  # a request waits so many transfers for earlier ones, times the link's busy share and its variance
_UNTIMED_S = 1.0  # between observations that have no time
_HALF_LIVES_S = (2.0, 10.0)  # of a queue that was met. Each vehicle draws its own, so that they come back one by one.


class DynamicSelector:
    """It remembers the edge's queue, so share it with no other vehicle."""

    def __init__(
        self, ladder: Ladder, seed: int | None = None, stands_in: bool = True, kept_share: float = KEPT_SHARE
    ) -> None:
        """A real vehicle has an exit that `stands_in` for each request. That may hold up later frames, but no reply."""
        measured = ladder.profile.strategies
        least = kept_share * max(measured[each.name].accuracy for each in ladder.exits)
        self._exits, self._stands_in = Exits(ladder), stands_in
        self._steps_of = ladder.manifest.vehicle_steps
        self._hasty = {each.name: each for each in ladder.exits if measured[each.name].accuracy < least}
        self._kept = [(each, self._steps_of(each)) for each in ladder.exits if measured[each.name].accuracy >= least]
        self._offers = [each for each in offers_of(ladder) if each.accuracy >= least]
        self._half_life_s = random.Random(seed).uniform(*_HALF_LIVES_S)
        self._crowd = 0.0  # the wait at the edge, in requests like this vehicle's own
        self._work_ms = 0.0  # the edge's, for the last choice
        self._at_s: float | None = None

    def choose(self, observation: Observation) -> Strategy:
        """The rung or the exit whose answer should come first. If none is in time, the best exit that is."""
        seen = observation
        self._remember(seen)
        times = ((_vehicle_ms(steps, seen), each) for each, steps in self._kept)
        best_ms, best = min(times, key=lambda each: each[0])
        self._work_ms = 0.0
        for offer in self._offers if seen.can_offload else ():
            if (reply_ms := self._reply_ms(offer, seen)) >= best_ms:
                continue
            beside = self._exits.best(replace(seen, deadline_ms=seen.age_ms + reply_ms), offer.rung).exit
            rung = replace(offer.rung, exit=beside, wait_ms=seen.deadline_ms)
            if self._stands_in and seen.busy_ms(self._steps_of(rung)) > seen.frame_interval_ms:
                reply_ms += seen.deadline_ms
            if reply_ms < best_ms:
                best_ms, best, self._work_ms = reply_ms, rung, offer.work_ms(seen)
        is_late = self._stands_in and seen.age_ms + best_ms > seen.deadline_ms
        if is_late and (quicker := self._hasty.get(self._exits.best(seen).exit)):
            self._work_ms = 0.0
            return quicker
        return best

    def _remember(self, seen: Observation) -> None:
        passed_s = _UNTIMED_S if seen.at_s is None or self._at_s is None else seen.at_s - self._at_s
        self._at_s = seen.at_s
        self._crowd *= 0.5 ** (passed_s / self._half_life_s)
        if self._work_ms:
            self._crowd = max(self._crowd, seen.edge_queue_ms / self._work_ms)

    def _reply_ms(self, offer: Offer, seen: Observation) -> float:
        """The mean time until the edge's answer; inf if this frame may not be sent."""
        if not offer.is_allowed(seen, size := offer.size(seen, 1)):
            return math.inf
        usual_ms = (size + UPLINK_OVERHEAD_BYTES * self._stands_in) * 8e3 / seen.rate_bps
        link_ms = usual_ms * math.exp(_SKEW * seen.rate_spread**2)
        link_ms = _with_queue(link_ms, seen) + _HOLD_UP * (seen.rate_spread * link_ms) ** 2 / frame_ms_of(seen)
        ready_ms = max(_vehicle_ms(offer.sending_steps, seen), seen.backlog_ms)
        return ready_ms + link_ms + seen.rtt_ms + offer.work_ms(seen) * (1 + self._crowd)


def _vehicle_ms(steps: list[str], seen: Observation) -> float:
    return _with_queue(seen.busy_ms(steps), seen)


def _with_queue(busy_ms: float, seen: Observation) -> float:
    """What takes longer than a frame falls behind, until it misses the deadline."""
    return busy_ms + seen.deadline_ms * (busy_ms > seen.frame_interval_ms)
