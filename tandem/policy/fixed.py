"""The selector that never changes its mind."""

from tandem.core.strategy import Strategy
from tandem.policy.auto import is_backed_up, wait_for_earlier
from tandem.policy.exits import Exits
from tandem.policy.ladder import Ladder
from tandem.policy.offers import frame_ms_of
from tandem.policy.selector import Observation


class FixedSelector:
    """Gives the strategy that the ladder's requirements name, for every frame that the link has room for."""

    def __init__(self, ladder: Ladder) -> None:
        self._rung = ladder.manifest.strategy(ladder.requirements.strategy)
        self._exits = Exits(ladder)
        self._carries = ladder.carries

    def choose(self, observation: Observation) -> Strategy:
        """The strategy. One that offloads waits until the deadline, with the best exit that is in time beside it."""
        if (rung := self._rung).kind == "local":
            return rung
        if self._carries and is_backed_up(observation):  # a queue would only make every answer old
            alone = self._exits.best(observation).exit
            return Strategy(alone, "local", alone, wait_ms=wait_for_earlier(observation, frame_ms_of(observation)))
        standby = self._exits.best(observation, rung)
        return Strategy(rung.name, rung.kind, standby.exit, rung.codec, rung.tail, observation.deadline_ms)
