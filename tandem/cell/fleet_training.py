"""Trains the fleet policy in the simulated cell, and scores it against `auto`."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tandem.cell.running import run
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.policy.auto import AutoSelector
from tandem.policy.fleet import fleet_selectors
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.link_estimate import HOPEFUL_RATE

_TRAINING_SEEDS, _SCORING_SEEDS = 1 << 20, 1 << 40  # where each kind begins, clear of a study's
_EPISODE_S, _WARM_UP_S = 16.0, 6.0
_MOST_EPISODES = 3  # of a trial, for a small fleet: it matters when each of its few cameras ticks
_TRIAL_DECISIONS = 8000  # from which one episode is enough
_EPISODE_DECISIONS = 32_000  # beyond which a plan is held for several frames
_MOST_INTERVALS = 500  # the same, for a quick camera
_TRAINING_DECISIONS = 260_000
_NOISE, _TRIAL_NOISE, _SEED_NOISE = 1e-4, 3e-4, 1e-3  # differences in the reward that chance makes


class _Knob(NamedTuple):
    name: str
    factor: float
    low: float
    high: float
    is_for_air: bool = False


_KNOBS = (  # those that matter most come first
    _Knob("air_gain", 1.6, 0.001, 30, is_for_air=True),
    _Knob("edge_gain", 1.2, 0.02, 20),
    _Knob("dither", 2, 0.1, 2, is_for_air=True),
    _Knob("edge_power", 1.6, 0.2, 2),
    _Knob("edge_limit", 1.3, 0.1, 1),
    _Knob("damping_s", 2, 1, 10),
)


class Score(NamedTuple):
    """Mean rewards on seeds that training never uses. For Tandem's tasks a reward is a streaming accuracy."""

    reward: float
    auto_reward: float
    least_gain: float  # over `auto`, on the worst seed
    lone_gain: float  # over `auto`, for a vehicle that has the cell and the edge to itself

    @property
    def may_ship(self) -> bool:
        """Whether it is no worse than `auto`. With room for all, the two are equal."""
        return self.reward >= self.auto_reward - _NOISE and min(self.least_gain, self.lone_gain) >= -_SEED_NOISE


def train_policy(
    workload: Workload, settings: CellSettings, start: FleetPolicy | None = None, seed: int = 0, trials: int = 16
) -> FleetPolicy:
    """The best policy that a search from `start` finds for that cell. `FleetFacts.cell` describes a real fleet's.

    A large fleet gets fewer trials, so that the time stays the same. With 0, only the cell's own values are filled in.
    """
    first = _TRAINING_SEEDS + seed * _MOST_EPISODES
    policy = _fitted(start or FleetPolicy(), workload, settings, first)
    held, intervals, _ = _episode(settings)
    episodes = min(math.ceil(_TRIAL_DECISIONS / (decisions := intervals * held.vehicles)), _MOST_EPISODES)
    trials = min(trials, _TRAINING_DECISIONS // (episodes * decisions))

    @cache
    def reward_of(tried: FleetPolicy) -> float:  # all meet the same episodes
        return sum(_reward(workload, settings, tried, first + each) for each in range(episodes)) / episodes

    knobs = deque(each for each in _KNOBS if policy.idle_mbps or not each.is_for_air)
    return _search(policy, knobs, reward_of, lambda: reward_of.cache_info().currsize < trials)


def score(workload: Workload, settings: CellSettings, policy: FleetPolicy, seed: int = 0) -> Score:
    """The policy beside `auto`, with the same arrivals and channels. Another `seed` gives other ones."""
    first, alone = _SCORING_SEEDS + seed * _MOST_EPISODES, settings.changed(vehicles=1)
    ours, autos = (
        np.array([_reward(workload, settings, each, first + number) for number in range(_MOST_EPISODES)])
        for each in (policy, None)
    )
    lone_gain = _reward(workload, alone, policy, first) - _reward(workload, alone, None, first)
    return Score(float(ours.mean()), float(autos.mean()), float((ours - autos).min()), lone_gain)


def _search(
    policy: FleetPolicy, knobs: deque[_Knob], reward_of: Callable[[FleetPolicy], float], goes_on: Callable[[], bool]
) -> FleetPolicy:
    """Each value in turn goes up or down by a factor, which grows while it helps. One that doesn't is left."""
    while knobs and goes_on():
        knob, best = knobs.popleft(), reward_of(policy)
        for factor in (knob.factor, 1 / knob.factor):
            value = min(max(getattr(policy, knob.name) * factor, knob.low), knob.high)
            tried = policy.model_copy(update={knob.name: value})
            if goes_on() and reward_of(tried) > best + _TRIAL_NOISE:
                policy = tried
                knobs.append(knob._replace(factor=factor**1.3))
                break
    return policy


def _fitted(policy: FleetPolicy, workload: Workload, settings: CellSettings, seed: int) -> FleetPolicy:
    """With the values that the cell gives, and that need no search."""
    stands_in, idle_bps = settings.tasks == "tandem", 0.0
    if settings.sharing == "demand" and settings.vehicles > 1:
        idle_bps = float(Cell(workload, settings, seed, observed=False).cell_bps.mean())
    return policy.model_copy(
        update={
            "latency_weight": settings.latency_weight,
            "accuracy_weight": settings.accuracy_weight,
            "stands_in": stands_in,
            "idle_mbps": min(idle_bps, math.exp(HOPEFUL_RATE) if stands_in else 1e12) / 1e6,  # as vehicles see it
        }
    )


def _episode(settings: CellSettings) -> tuple[CellSettings, int, int]:
    """The settings to run, the intervals, and the first that is scored."""
    least_s = _EPISODE_S * max(settings.vehicles / _EPISODE_DECISIONS, 1 / _MOST_INTERVALS)
    settings = settings.changed(interval_s=min(max(settings.interval_s, least_s), 1.0))
    intervals_a_s = settings.tasks_per_s / settings.frames
    start = math.ceil(_WARM_UP_S * intervals_a_s)
    return settings, max(round(_EPISODE_S * intervals_a_s), start + 10), start


def _reward(workload: Workload, settings: CellSettings, policy: FleetPolicy | None, seed: int) -> float:
    """With no policy, that of `auto`."""
    (settings, intervals, start), ladder, vehicles = _episode(settings), workload.ladder, settings.vehicles
    selectors = fleet_selectors(ladder, policy, vehicles, seed) if policy else [AutoSelector(ladder)] * vehicles
    return run(Cell(workload, settings, seed), selectors, intervals).means(start)["reward"]
