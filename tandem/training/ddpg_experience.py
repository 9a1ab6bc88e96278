"""Where MADDPG's and EdgeML's experience comes from, and where it is kept."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.policy.actor import OBSERVED, Actor, Scaling, observed
from tandem.policy.selector import Observation
from tandem.training.ddpg import Team, Transitions, forward
from tandem.training.ddpg_settings import DdpgSettings

_CELL_SEEDS = 10**6, 2**62  # clear of those that anything is scored on
_PULL = 0.15  # the Ornstein-Uhlenbeck process's theta
_LEAST_DEVIATION = 0.1
_KNEE = 0.3  # the loss beyond which a reward is about a logarithm


class Training(NamedTuple):
    """What a training leaves."""

    actors: tuple[Actor, ...]
    rewards: Array  # at each step, the mean over the vehicles, who are still exploring


def episodes(
    workload: Workload, conditions: Sequence[CellSettings], settings: DdpgSettings
) -> Iterator[tuple[Cell, range]]:
    """A new cell for each episode, under the conditions in turn, and the numbers of its steps."""
    random = np.random.default_rng([settings.seed, 1])
    for number, start in enumerate(range(0, settings.steps, settings.episode_steps)):
        cell = Cell(workload, conditions[number % len(conditions)], int(random.integers(*_CELL_SEEDS)))
        yield cell, range(start, min(start + settings.episode_steps, settings.steps))


def vehicles_in(conditions: Sequence[CellSettings]) -> int:
    """InputError unless all have the same number."""
    if len(counts := {each.vehicles for each in conditions}) != 1:
        raise InputError(f"The conditions have fleets of {sorted(counts)} vehicles. Give some, all of one size.")
    return counts.pop()


def values_of(seen: Sequence[Observation]) -> Array:
    """[vehicle, 5]"""
    return np.array([observed(each) for each in seen], np.float32)


class Learner:
    """A team with its replay memory and its noise. Arrays are [vehicle, values], and the agents are dealt round."""

    def __init__(self, agents: int, vehicles: int, groups: Sequence[int], levels: int, settings: DdpgSettings) -> None:
        self._team, self._agents, self._settings = Team(agents, groups, levels, settings), agents, settings
        self._random = np.random.default_rng([settings.seed, 2])
        self._noise = np.zeros((vehicles, self._team.outputs))
        self._widths = [OBSERVED, self._team.outputs, 1, OBSERVED]
        rows = min(settings.memory, settings.steps * math.ceil(vehicles / agents))
        self._memory, self._stored = np.zeros((agents, rows, sum(self._widths)), np.float32), 0
        self._warm_up = max(int(settings.warm_up_share * settings.steps), 1)
        self._scaling = Scaling(np.zeros(OBSERVED, np.float32), np.ones(OBSERVED, np.float32))
        self._good_reward, self._reward_unit = 0.0, 0.0

    def explore(self, values: Array, step: int) -> Array:
        """Each vehicle's action: its actor's, with Ornstein-Uhlenbeck noise that falls to zero."""
        self._noise += self._settings.noise * self._random.standard_normal(self._noise.shape) - _PULL * self._noise
        outputs = torch.from_numpy(self._noise * (1 - step / self._settings.steps)).float()
        if self._reward_unit:
            inputs = torch.from_numpy(self._scaling.of(values)).view(self._agents, -1, OBSERVED)
            with torch.no_grad():
                outputs += forward(self._team.actors.online, inputs).flatten(0, 1)
        return self._team.actions(outputs).numpy()

    def remember(self, before: Array, action: Array, reward: Array, after: Array) -> None:
        """Stores one transition of the whole team, or any number of a lone agent's."""
        rows = np.concatenate([before, action, _softened(reward)[:, None], after], 1)
        count = len(rows) // self._agents
        places = (self._stored + np.arange(count)) % self._memory.shape[1]
        self._memory[:, places] = rows.reshape(self._agents, count, rows.shape[1])
        self._stored += count

    def learn(self, step: int) -> None:
        """Updates the team from a random batch, if an update is due."""
        if step < self._warm_up or (step - self._warm_up) % self._settings.steps_per_update or not self._stored:
            return
        kept = self._memory[:, : self._stored]
        if not self._reward_unit:
            self._fit_scales(kept)
        before, action, reward, after = self._fields(
            kept[:, self._random.integers(kept.shape[1], size=self._settings.batch)]
        )
        reward = (reward - self._good_reward) / self._reward_unit
        fields = (self._scaling.of(before), action, reward, self._scaling.of(after))
        self._team.update(Transitions(*map(torch.from_numpy, fields)))

    def actors(self) -> tuple[Actor, ...]:
        """As they are now."""
        layers = [each.numpy().copy() for each in self._team.actors.weights]
        return tuple(
            Actor(
                self._scaling,
                tuple(each[agent] for each in layers[::2]),
                tuple(each[agent, 0] for each in layers[1::2]),
            )
            for agent in range(self._agents)
        )

    def _fit_scales(self, warm_up: Array) -> None:
        before, _, reward, _ = self._fields(warm_up.reshape(-1, warm_up.shape[2]))
        self._scaling = Scaling(before.mean(0), np.maximum(before.std(0), np.float32(_LEAST_DEVIATION)))
        self._good_reward, self._reward_unit = float(np.quantile(reward, 0.95)), float(reward.std()) / 2 or 1.0

    def _fields(self, rows: Array) -> list[Array]:
        return np.split(rows, np.cumsum(self._widths[:-1]), -1)


def _softened(reward: Array) -> Array:
    """A hopeless action loses hundreds of times what good ones differ by, and would take all the critic's attention."""
    return np.where(reward < 0, _KNEE * np.arcsinh(reward / _KNEE), reward)
