"""The selector that never changes its mind."""

from tandem.core.strategy import Strategy
from tandem.policy.exits import Exits
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Observation


class FixedSelector:
    """Gives the strategy that the ladder's requirements name, for every frame."""

    def __init__(self, ladder: Ladder) -> None:
        self._rung = ladder.manifest.strategy(ladder.requirements.strategy)
        self._exits = Exits(ladder)

    def choose(self, observation: Observation) -> Strategy:
        """The strategy. One that offloads waits until the deadline, with the best exit that is in time beside it."""
        if (rung := self._rung).kind == "local":
            return rung
        standby = self._exits.best(observation, rung)
        return Strategy(rung.name, rung.kind, standby.exit, rung.codec, rung.tail, observation.deadline_ms)
