"""Drives many episodes side by side, so that the policy decides for all of them in one batch."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from tandem.lane.environment import Highway
from tandem.studies.lane.measured_policy import Drives
from tandem.training.dqn import ActionValues

_SIDE_BY_SIDE = 32


class Highways:
    """Keeps its environments, each of which draws the empty road once."""

    def __init__(self) -> None:
        self._highways: list[Highway] = []

    @torch.no_grad()
    def drive(self, values: ActionValues, seeds: Sequence[int]) -> Drives:
        """Each seed's episode, with the actions of the highest values."""
        self._highways += [Highway() for _ in range(len(self._highways), min(len(seeds), _SIDE_BY_SIDE))]
        rewards: list[list[float]] = [[] for _ in seeds]
        crashes, waiting = [False] * len(seeds), iter(range(len(seeds)))

        def start(highway: Highway) -> list[tuple[Highway, int, np.ndarray]]:
            episode = next(waiting, None)
            return [] if episode is None else [(highway, episode, highway.reset(seed=seeds[episode])[0])]

        running = [each for highway in self._highways for each in start(highway)]
        while running:
            actions = values(np.stack([observation for _, _, observation in running])).argmax(1).tolist()
            deciding, running = running, []
            for (highway, episode, _), action in zip(deciding, actions, strict=True):
                observation, reward, crashes[episode], is_time_up, _ = highway.step(action)
                rewards[episode].append(reward)
                running += start(highway) if crashes[episode] or is_time_up else [(highway, episode, observation)]
        return Drives(rewards=tuple(round(math.fsum(each), 3) for each in rewards), crashes=tuple(map(bool, crashes)))
