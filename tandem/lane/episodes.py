"""Drives episodes with any policy, and scores them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from tandem.core.errors import InputError
from tandem.lane.environment import Highway
from tandem.lane.task import Action, Pixels, Policy

Delay = float | Callable[[], float]  # in ms: of every action, or asked for after each


class Episode(NamedTuple):
    """One drive, with one more frame than actions."""

    frames: list[Pixels]
    actions: list[int]
    rewards: list[float]
    crashed: bool


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Score:
    """Each episode's total reward and whether it crashed, in the order of the seeds."""

    rewards: tuple[float, ...]
    crashes: tuple[bool, ...]

    @property
    def reward(self) -> Estimate:
        """With Student's interval."""
        mean = float(np.mean(self.rewards))
        margin = float(stats.t.ppf(0.975, len(self.rewards) - 1) * stats.sem(self.rewards))
        return Estimate(mean, mean - margin, mean + margin)

    @property
    def crash_rate(self) -> Estimate:
        """The share of episodes that end in a crash, with Wilson's interval."""
        test = stats.binomtest(sum(self.crashes), len(self.crashes))
        low, high = test.proportion_ci(method="wilson")
        return Estimate(float(test.statistic), float(low), float(high))


def drive(highway: Highway, policy: Policy, seed: int, delay_ms: Delay = 0.0) -> Episode:
    """The episode of that seed, until the car crashes or time is up."""
    observation, _ = highway.reset(seed=seed)
    frames, actions, rewards = [observation[-1]], [], []
    crashed = is_time_up = False
    while not (crashed or is_time_up):
        action = policy(observation)
        late_ms = delay_ms() if callable(delay_ms) else delay_ms
        observation, reward, crashed, is_time_up, _ = highway.step(action, late_ms)
        frames.append(observation[-1])
        actions.append(action)
        rewards.append(reward)
    return Episode(frames, actions, rewards, crashed)


def evaluate(policy: Policy, seeds: Sequence[int], delay_ms: Delay = 0.0) -> Score:
    """The policy's score over one episode for each seed."""
    if len(seeds) < 2:
        raise InputError(f"An interval needs at least 2 episodes, not {len(seeds)}. Give more seeds.")
    highway = Highway()
    episodes = (drive(highway, policy, seed, delay_ms) for seed in seeds)
    rewards, crashes = zip(*((math.fsum(each.rewards), each.crashed) for each in episodes), strict=True)
    return Score(rewards, crashes)


def baselines(seed: int = 0) -> dict[str, Policy]:
    """The policies that don't look at the road, by name."""
    random = np.random.default_rng(seed)
    return {
        "random": lambda _: int(random.integers(len(Action))),
        "keep_lane": lambda _: Action.KEEP,
        "brake": lambda _: Action.SLOWER,
    }
