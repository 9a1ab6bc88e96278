"""One vehicle's prices for the edge's work and the cell's airtime, from the congestion that it meets."""

import math
import random

from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.selector import Observation

_UNTIMED_S = 1.0  # between observations that have no time
_IDLE_QUEUE, _USUAL_QUEUE, _LONG_QUEUE = 0.03, 0.2, 0.4  # deadlines. An idle edge reports a little, for its batches.
_SURGE_A_S = 0.2  # for a queue that is a whole deadline over the limit
_MOST_EXCESS, _MOST_SURGE, _MOST_CROWD = 0.5, 3.0, 20.0  # so that a stall sets no price for long after it
_SURGE_SWING = 0.5  # only so much of a surge is dithered
_SWING_S = 30.0
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples cover the unit evenly, in no rhythm


class Prices:
    """Both are damped, and swing in a phase of the vehicle's own, so that a fleet changes its mind one by one."""

    def __init__(self, policy: FleetPolicy, seed: int | None) -> None:
        self.request = 0.0  # of one that takes the edge the usual time
        self.byte = 0.0
        draws = random.Random(seed)
        self.draw, self._phase = draws.random(), draws.random()  # the first is new with each observation, from 0 to 1
        self._policy = policy
        self._queue = self._crowd = self._memory_s = 0.0
        self._surge = 0.0  # a logarithm: how much dearer a request is than in the fleet that the policy knows
        self._at_s: float | None = None

    def update(self, seen: Observation, least_request: float = 0.0) -> None:
        """Takes an observation, and any price that the edge's word implies. One of the same moment changes nothing."""
        passed_s = _UNTIMED_S if seen.at_s is None or self._at_s is None else seen.at_s - self._at_s
        self._at_s, policy = seen.at_s, self._policy
        if passed_s <= 0:
            return
        self.draw, self._phase = (self.draw + _GOLDEN) % 1, (self._phase + passed_s / _SWING_S) % 1
        self._memory_s = min(self._memory_s + passed_s, policy.damping_s)  # a newcomer has little to remember
        step, swing = 1 - math.exp(-passed_s / self._memory_s), policy.dither * (4 * abs(self._phase - 0.5) - 1)

        queue = seen.edge_queue_ms / seen.deadline_ms
        self._queue += step * (min(queue, _LONG_QUEUE) - self._queue)
        usual = (
            policy.edge_gain * (max(self._queue - _IDLE_QUEUE, 0) / (_USUAL_QUEUE - _IDLE_QUEUE)) ** policy.edge_power
        )
        surge = self._surge + _SURGE_A_S * passed_s * min(queue - policy.edge_limit, _MOST_EXCESS)
        if least_request and usual:
            surge = max(surge, math.log(least_request / max(usual, policy.edge_gain)))
        self._surge = min(max(surge, 0.0), _MOST_SURGE)
        self.request = usual * math.exp(self._surge + swing * min(self._surge, _SURGE_SWING))

        if idle_bps := policy.idle_mbps * 1e6:
            # With blocks shared by demand, this is how many others are sending, and each waits for this one's bytes.
            self._crowd += step * (min(max(idle_bps / seen.rate_bps - 1, 0.0), _MOST_CROWD) - self._crowd)
            self.byte = policy.air_gain * self._crowd * math.exp(swing) * 100 * 8e3 / idle_bps / seen.deadline_ms
