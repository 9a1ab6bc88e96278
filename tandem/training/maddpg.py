"""MADDPG as Rauch, Becvar, Mach and Gazda use it: each vehicle has an actor, and a critic that sees the whole fleet."""

from collections.abc import Sequence

import numpy as np

from tandem.cell.cameras import Plan
from tandem.cell.settings import CellSettings
from tandem.cell.workload import Workload
from tandem.policy.actions import ActionGroups, Follower
from tandem.training.ddpg_experience import Learner, Training, episodes, values_of, vehicles_in
from tandem.training.ddpg_settings import DdpgSettings


def train_maddpg(
    workload: Workload, conditions: Sequence[CellSettings], groups: ActionGroups, settings: DdpgSettings
) -> Training:
    """An actor for each vehicle. Episodes go through the conditions, so one training can serve a sweep."""
    vehicles, follower = vehicles_in(conditions), Follower(workload.ladder, groups.rungs)
    learner = Learner(vehicles, vehicles, groups.sizes, 0, settings)
    rewards = np.empty(settings.steps)

    for cell, steps in episodes(workload, conditions, settings):
        before = values_of(seen := cell.observations())
        for step in steps:
            actions = learner.explore(before, step)
            plans = [
                Plan(*follower.plan(*groups.chosen(action), each)) for action, each in zip(actions, seen, strict=True)
            ]
            reward = cell.step(plans).reward
            after = values_of(seen := cell.observations())
            learner.remember(before, actions, reward, after)
            learner.learn(step)
            before, rewards[step] = after, reward.mean()

    return Training(learner.actors(), rewards)
