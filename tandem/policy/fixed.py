"""The selector that never changes its mind."""

from dataclasses import replace

from tandem.core.strategy import Strategy
from tandem.policy.selector import Observation


class FixedSelector:
    """Gives one strategy for every frame."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def choose(self, observation: Observation) -> Strategy:
        """The strategy. One that offloads waits until the deadline."""
        if self._strategy.kind == "local":
            return self._strategy
        return replace(self._strategy, wait_ms=observation.deadline_ms)
