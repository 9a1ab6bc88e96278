"""One vehicle's prices for the edge's work and the cell's airtime, from the congestion that it meets."""

import math
import random

from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.selector import Observation

_UNTIMED_S = 1.0  # between observations that have no time
_IDLE_QUEUE, _USUAL_QUEUE = 0.03, 0.2  # deadlines. An idle edge reports a little, for its batches.
_MOST_QUEUE = 1.0  # these two keep a stall from setting a price for long after it
_MOST_CROWD = 20.0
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
        self._at_s: float | None = None

    def update(self, seen: Observation) -> None:
        """Takes an observation. Another of the same moment changes nothing."""
        passed_s = _UNTIMED_S if seen.at_s is None or self._at_s is None else seen.at_s - self._at_s
        self._at_s, policy = seen.at_s, self._policy
        if passed_s <= 0:
            return
        self.draw, self._phase = (self.draw + _GOLDEN) % 1, (self._phase + passed_s / _SWING_S) % 1
        self._memory_s = min(self._memory_s + passed_s, policy.damping_s)  # a newcomer has little to remember
        step = 1 - math.exp(-passed_s / self._memory_s)
        self._queue += step * (min(seen.edge_queue_ms / seen.deadline_ms, _MOST_QUEUE) - self._queue)
        queue = max(self._queue - _IDLE_QUEUE, 0.0) / (_USUAL_QUEUE - _IDLE_QUEUE)
        self.request = policy.edge_gain * queue**policy.edge_power
        if idle_bps := policy.idle_mbps * 1e6:
            # With blocks shared by demand, this is how many others are sending, and each waits for this one's bytes.
            crowd = min(max(idle_bps / seen.rate_bps - 1, 0.0), _MOST_CROWD)
            self._crowd += step * (crowd**policy.air_power - self._crowd)
            self.byte = policy.air_gain * self._crowd * 100 * 8e3 / idle_bps / seen.deadline_ms
            self.byte *= math.exp(policy.dither * (4 * abs(self._phase - 0.5) - 1))
