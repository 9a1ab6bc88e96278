"""Lets `auto` stand in for a selector that is missing or misbehaves."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real

from tandem.core.errors import TandemError
from tandem.core.strategy import Strategy
from tandem.link.pacing import CALL_OVERHEAD_BYTES
from tandem.policy.auto import AutoSelector
from tandem.policy.ladder import Ladder
from tandem.policy.offers import frame_ms_of
from tandem.policy.own import describe
from tandem.policy.selector import Observation, Selector

_LOG = logging.getLogger(__name__)
_REMEMBERED_FRAMES = 50


class Guarded:
    """Gives the selector's choice if a vehicle may follow it, and else `auto`'s."""

    def __init__(self, ladder: Ladder, make: Callable[[Ladder], Selector]) -> None:
        """If `make` raises, `auto` stands in for good."""
        self.stand_ins = 0
        self.last_fault = ""
        self._ladder, self._auto = ladder, AutoSelector(ladder)
        self._rungs = {each.name: each for each in ladder.rungs}
        self._exits = {each.name for each in ladder.exits}
        self._good_frames = _REMEMBERED_FRAMES  # in a row
        self._selector: Selector | None = None
        try:
            self._selector = make(ladder)
        except (Exception, SystemExit) as error:
            self._note(f"didn't start: {describe(error)}", error)

    @property
    def fault(self) -> str:
        """Why `auto` has stood in during the last few frames; empty if it hasn't."""
        return self.last_fault if self._good_frames < _REMEMBERED_FRAMES else ""

    def choose(self, observation: Observation) -> Strategy:
        """A rung of the ladder, whatever the selector does."""
        if self._selector is not None:
            try:
                strategy = self._selector.choose(observation)
                if not (breach := self._breach(strategy, observation)):
                    self._good_frames += 1
                    # A network gives float32, which is too coarse for the clock, and which no timeout takes.
                    wait_ms = float(min(strategy.wait_ms, observation.deadline_ms))
                    return strategy if wait_ms is strategy.wait_ms else replace(strategy, wait_ms=wait_ms)
                self._note(breach)
            except TimeoutError as error:
                self._note(f"is too slow: {error}")
            except (Exception, SystemExit) as error:
                self._note(f"raised {describe(error)}", error)
        self.stand_ins += 1
        return self._auto.choose(observation)

    def _breach(self, strategy: object, seen: Observation) -> str:
        if not isinstance(strategy, Strategy):
            return f"returned {type(strategy).__name__}, which is no Strategy"
        rung, name = self._rungs.get(strategy.name), strategy.name
        if rung is None or (strategy.kind, strategy.codec, strategy.tail) != (rung.kind, rung.codec, rung.tail):
            return f"chose {name!r:.60}, which isn't on the ladder"
        if strategy.exit not in self._exits or (rung.kind == "local" and strategy.exit != rung.exit):
            return f"chose {name} with the exit {strategy.exit!r:.60}, which isn't on the ladder"
        if not isinstance(strategy.wait_ms, Real) or not strategy.wait_ms >= 0:
            return f"chose to wait {strategy.wait_ms!r:.60} ms"
        if rung.kind == "local":
            return ""
        if not seen.can_offload:
            return f"chose {name} while can_offload was false"
        scale = min(seen.payload_scale, seen.stream_scale if self._ladder.manifest.has_memory(rung) else math.inf)
        cost = self._ladder.profile.strategies[name].bytes * scale + CALL_OVERHEAD_BYTES
        if not cost <= seen.budget_bytes_per_s * (seen.since_sent_ms + frame_ms_of(seen)) / 1e3:
            return f"chose {name} sooner than budget_bytes_per_s allows"
        return ""

    def _note(self, fault: str, error: BaseException | None = None) -> None:
        is_first = not self.last_fault
        self._good_frames = 0
        self.last_fault = f"auto stands in, since the selector {self._ladder.requirements.selector} {fault}"
        if is_first:
            _LOG.warning("%s.", self.last_fault, exc_info=None if isinstance(error, TandemError) else error)
