"""MADDPG's trained actors as selectors."""

import itertools
from collections.abc import Sequence

from tandem.core.strategy import Strategy
from tandem.policy.actions import ActionGroups, Follower
from tandem.policy.actor import Actor
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Observation


class MaddpgSelector:
    """Takes the best option of each group. It keeps nothing between frames."""

    def __init__(self, ladder: Ladder, groups: ActionGroups, actor: Actor) -> None:
        actor.check(sum(groups.sizes))
        self._follower, self._groups, self._actor = Follower(ladder, groups.rungs), groups, actor

    def choose(self, observation: Observation) -> Strategy:
        """The actor's rung, if this frame is one to send."""
        return self._follower.strategy(*self._groups.chosen(self._actor.outputs(observation)), observation)


def maddpg_selectors(
    ladder: Ladder, groups: ActionGroups, actors: Sequence[Actor], vehicles: int
) -> list[MaddpgSelector]:
    """One for each vehicle. If there are more vehicles than actors, the actors are dealt round."""
    selectors = [MaddpgSelector(ladder, groups, each) for each in actors]
    return list(itertools.islice(itertools.cycle(selectors), vehicles))
