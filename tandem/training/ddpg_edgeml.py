"""EdgeML: one DDPG learner for all vehicles. Its critic sees one vehicle at a time, so the others are only noise."""

from collections.abc import Sequence

import numpy as np

from tandem.cell.cameras import Plan
from tandem.cell.settings import CellSettings
from tandem.cell.workload import Workload
from tandem.policy.actions import ActionGroups, Follower
from tandem.policy.edgeml import EdgemlActions
from tandem.training.ddpg_experience import Learner, Training, episodes, values_of, vehicles_in
from tandem.training.ddpg_settings import DdpgSettings


def train_edgeml(
    workload: Workload, conditions: Sequence[CellSettings], groups: ActionGroups, settings: DdpgSettings
) -> Training:
    """One actor. A transition spans the intervals for which its action was held, and has their mean reward."""
    vehicles, follower = vehicles_in(conditions), Follower(workload.ladder, groups.rungs)
    space = EdgemlActions(workload.ladder, groups)
    learner, options = Learner(1, vehicles, space.sizes, space.levels, settings), sum(space.sizes)
    rewards = np.empty(settings.steps)

    for cell, steps in episodes(workload, conditions, settings):
        now = values_of(seen := cell.observations())
        before, actions = now.copy(), np.zeros((vehicles, options + space.levels), np.float32)
        earned, held = np.zeros(vehicles), np.zeros(vehicles, int)
        for step in steps:
            is_due = held == 0
            before[is_due], actions[is_due] = now[is_due], learner.explore(now, step)[is_due]
            decisions = [space.decision(each[:options], each[options:]) for each in actions]
            plans = [
                Plan(*follower.plan(decision.rung, decision.every, each))
                for decision, each in zip(decisions, seen, strict=True)
            ]
            reward = cell.step(plans).reward
            now = values_of(seen := cell.observations())
            earned, held = earned + reward, held + 1
            is_over = held == [each.hold for each in decisions]
            learner.remember(before[is_over], actions[is_over], (earned / held)[is_over], now[is_over])
            learner.learn(step)
            earned[is_over], held[is_over], rewards[step] = 0, 0, reward.mean()

    return Training(learner.actors(), rewards)
