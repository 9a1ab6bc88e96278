"""Trains the fleet policy in the simulated cell, and scores it against `auto`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tandem.cell.running import run
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.policy.auto import AutoSelector
from tandem.policy.fleet import fleet_selectors
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.selector import Selector

_TRAINING_SEEDS, _SCORING_SEEDS = 1 << 20, 1 << 40  # where each kind begins, clear of a study's
_TRIALS = 14
_EPISODE_S, _WARM_UP_S = 18.0, 6.0
_MOST_DECISIONS = 6000  # in an episode; a larger fleet holds each plan for a few frames
_RANGES = {"edge_gain": (0.1, 100), "air_gain": (0.003, 30), "damping_s": (0.5, 10)}
_FIRST_FACTOR = 2.5
_SCORED_SEEDS = 3
_NOISE = 5e-4  # of the reward


class Score(NamedTuple):
    """Mean rewards on seeds that training never uses. For Tandem's tasks a reward is a streaming accuracy."""

    reward: float
    auto_reward: float
    least_gain: float  # over `auto`, on the worst seed
    lone_gain: float  # over `auto`, for a vehicle that has the cell and the edge to itself

    @property
    def may_ship(self) -> bool:
        """Whether it is no worse than `auto`. With room for all, the two are equal."""
        return self.reward >= self.auto_reward - _NOISE / 5 and min(self.least_gain, self.lone_gain) >= -_NOISE


def train_policy(
    workload: Workload, settings: CellSettings, start: FleetPolicy | None = None, seed: int = 0
) -> FleetPolicy:
    """The best policy that a search from `start` finds for that cell. `FleetFacts.cell` describes a real fleet's."""
    seed += _TRAINING_SEEDS
    is_shared = settings.sharing == "demand" and settings.vehicles > 1
    given = {
        "latency_weight": settings.latency_weight,
        "accuracy_weight": settings.accuracy_weight,
        "stands_in": settings.tasks == "tandem",
        "idle_mbps": _idle_mbps(workload, settings, seed) if is_shared else 0.0,
    }
    policy = (start or FleetPolicy()).model_copy(update=given)

    def reward_of(tried: FleetPolicy) -> float:
        return _reward(workload, settings, seed, lambda count: fleet_selectors(workload.ladder, tried, count, seed))

    # One value at a time goes up or down by a factor, which shrinks when neither way helps. All meet the same episode.
    factors = {name: _FIRST_FACTOR for name in _RANGES if is_shared or name != "air_gain"}
    best, rewards = reward_of(policy), dict[FleetPolicy, float]()
    while (
        len(rewards) < _TRIALS
        and abs(math.log(factors[name := max(factors, key=lambda n: abs(math.log(factors[n])))])) > 0.3
    ):
        low, high = _RANGES[name]
        for factor in (factors[name], 1 / factors[name]):
            tried = policy.model_copy(update={name: min(max(getattr(policy, name) * factor, low), high)})
            if tried not in rewards:
                rewards[tried] = reward_of(tried)
            if rewards[tried] > best + _NOISE / 5:
                rewards[policy] = best
                policy, best, factors[name] = tried, rewards[tried], factor
                break
        else:
            factors[name] = math.sqrt(factors[name])
    return policy


def score(workload: Workload, settings: CellSettings, policy: FleetPolicy, seed: int = 0) -> Score:
    """The policy beside `auto`, with the same arrivals and channels. Another `seed` gives other ones."""

    def both(each: CellSettings, number: int) -> tuple[float, float]:
        own = _SCORING_SEEDS + seed * _SCORED_SEEDS + number
        ours = _reward(workload, each, own, lambda count: fleet_selectors(workload.ladder, policy, count, own))
        return ours, _reward(workload, each, own, lambda count: [AutoSelector(workload.ladder)] * count)

    ours, autos = np.array([both(settings, number) for number in range(_SCORED_SEEDS)]).T
    lone, lone_auto = both(settings.changed(vehicles=1), 0)
    return Score(float(ours.mean()), float(autos.mean()), float((ours - autos).min()), lone - lone_auto)


def _reward(
    workload: Workload, settings: CellSettings, seed: int, selectors: Callable[[int], Sequence[Selector]]
) -> float:
    settings = settings.changed(interval_s=max(settings.interval_s, _EPISODE_S * settings.vehicles / _MOST_DECISIONS))
    intervals_a_s = settings.tasks_per_s / settings.frames
    start = math.ceil(_WARM_UP_S * intervals_a_s)
    intervals = max(round(_EPISODE_S * intervals_a_s), 3 * start)
    return run(Cell(workload, settings, seed), selectors(settings.vehicles), intervals).means(start)["reward"]


def _idle_mbps(workload: Workload, settings: CellSettings, seed: int) -> float:
    return float(np.median(Cell(workload, settings, seed, observed=False).cell_bps)) / 1e6
