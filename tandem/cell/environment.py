"""The cell as a PettingZoo parallel environment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from tandem.cell.cameras import Plan
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.core.strategy import Strategy

_FIRST_SEED = 1000  # clear of those that studies are scored on
_LONGEST_WAIT_MS = 10_000.0  # the cell cuts it to the deadline

Infos = dict[str, dict[str, float]]


class CellEnv(ParallelEnv):  # type: ignore[misc]
    """Each vehicle is an agent. It sees the paper's five values, picks one of `actions`, and gets its reward."""

    metadata = {"name": "tandem_cell_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        workload: Workload,
        settings: CellSettings,
        intervals: int = 2000,
        actions: Sequence[Strategy | Plan] = (),
    ) -> None:
        """An episode lasts `intervals`. By default the actions are the bundle's strategies, waiting to the deadline."""
        self.actions = list(actions) or [
            replace(each, wait_ms=_LONGEST_WAIT_MS) if each.tail else each for each in workload.manifest.strategies
        ]
        self.possible_agents = [f"vehicle_{number}" for number in range(settings.vehicles)]
        self.agents: list[str] = []
        self.observation_spaces = {agent: Box(0, np.inf, (5,), np.float32) for agent in self.possible_agents}
        self.action_spaces = {agent: Discrete(len(self.actions)) for agent in self.possible_agents}
        self._workload, self._settings, self._intervals = workload, settings, intervals
        self._seed, self._left = _FIRST_SEED, 0

    def observation_space(self, agent: str) -> Box:
        """As `Cell.paper_observations`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete[Any]:
        """A place in `actions`."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict[str, Array], Infos]:
        """Makes a new `cell`, whose conditions may be changed between steps. With no seed, the next one is used."""
        seed = self._seed if seed is None else seed
        self.cell = Cell(self._workload, self._settings, seed)
        self._seed, self._left, self.agents = max(seed + 1, _FIRST_SEED), self._intervals, self.possible_agents.copy()
        return self._observations(), {agent: {} for agent in self.agents}

    def step(
        self, actions: dict[str, int]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Runs one interval. An agent's info has the fields of `Interval`."""
        if not (agents := self.agents):
            raise InputError("No episode is running. Call reset.")
        if wrong := [agent for agent in agents if not 0 <= actions.get(agent, -1) < len(self.actions)]:
            raise InputError(f"{wrong[0]} has no valid action. Give one from 0 to {len(self.actions) - 1}.")
        interval = self.cell.step([self.actions[actions[agent]] for agent in agents])
        self._left -= 1
        is_over = self._left <= 0
        self.agents = [] if is_over else agents
        rows = np.array(interval).T.tolist()
        infos = {agent: dict(zip(interval._fields, row, strict=True)) for agent, row in zip(agents, rows, strict=True)}
        rewards = {agent: info["reward"] for agent, info in infos.items()}
        return self._observations(), rewards, dict.fromkeys(agents, False), dict.fromkeys(agents, is_over), infos

    def _observations(self) -> dict[str, Array]:
        return dict(zip(self.possible_agents, self.cell.paper_observations().astype(np.float32), strict=True))
