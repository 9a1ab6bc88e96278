"""Which of its edges a vehicle uses, and which others it tries meanwhile."""

from __future__ import annotations

import logging
import math
import random
from collections.abc import Sequence

from tandem.link.line import MISSES_TO_CONNECT, Line, State

_LOG = logging.getLogger(__name__)
_FIRST_REST_S, _LONGEST_REST_S = 5.0, 120.0  # each is drawn up to half as long again
_SETTLED_S = 60.0  # an edge that has served for this long starts from the first rest again
_PROBES_TO_RETURN = 4  # over two seconds
_FRESH_REFUSAL_S = 30.0


class Failover:
    """An edge that was left, or tried in vain, rests for longer each time. That stops flapping, and saves data."""

    def __init__(self, lines: Sequence[Line]) -> None:
        """`lines` are in order of preference."""
        self.lines = lines
        self.active = lines[0]
        self.tried: list[Line] = []  # probed beside the active one
        self._rests_s = dict.fromkeys(lines, _FIRST_REST_S)
        self._resting_until_s = dict.fromkeys(lines, -math.inf)
        self._refusing_s = dict.fromkeys(lines, -math.inf)
        self._troubled_s = -math.inf  # when the active edge last didn't serve, or took over

    def review(self, now_s: float) -> None:
        """Changes edge if another has proved better, and starts and ends the trials."""
        state = self.active.state(now_s)
        if state != State.SERVES:
            self._troubled_s = now_s
        elif now_s > self._troubled_s + _SETTLED_S:
            self._rests_s[self.active] = _FIRST_REST_S
        if state == State.REFUSES:
            if now_s > self._refusing_s[self.active] + _FRESH_REFUSAL_S:  # what was true of the others may not be now
                self._resting_until_s = dict.fromkeys(self.lines, -math.inf)
            self._refusing_s[self.active] = now_s
        if better := next((each for each in self.tried if self._is_better(each, state, now_s)), None):
            self._change_to(better, state, now_s)
            state = better.state(now_s)
        for line in self.tried:
            if state != State.DOWN and self._has_failed(line, state, now_s):
                self._rest(line, now_s)
        wanted = [each for each in self.lines if self._is_wanted(each, state, now_s)]
        for line in wanted:
            if line not in self.tried:
                line.misses = line.answered_probes = 0
        self.tried = wanted

    def _is_wanted(self, line: Line, state: State, now_s: float) -> bool:
        if line is self.active:
            return False
        could_help = state != State.SERVES or self.lines.index(line) < self.lines.index(self.active)
        return state == State.DOWN or (could_help and now_s >= self._resting_until_s[line])

    def _is_better(self, line: Line, state: State, now_s: float) -> bool:
        if state == State.SERVES:
            is_steady = line.answered_probes >= _PROBES_TO_RETURN and self._is_wanted(line, state, now_s)
            return is_steady and _found(line, now_s) == State.SERVES
        return line.answered_probes > 0 and _found(line, now_s) < state

    def _has_failed(self, line: Line, state: State, now_s: float) -> bool:
        is_no_use = line.answered_probes > 0 and _found(line, now_s) >= max(state, State.OVERLOADED)
        return is_no_use or line.misses >= MISSES_TO_CONNECT

    def _change_to(self, line: Line, state: State, now_s: float) -> None:
        left, self.active, self._troubled_s = self.active, line, now_s
        self.tried.remove(line)
        self._rest(left, now_s)
        causes = {
            State.SERVES: "is less preferred",
            State.OVERLOADED: "stays overloaded",
            State.REFUSES: f"refuses: {left.refusal(now_s)}",
            State.DOWN: "is unreachable: " + left.outage.removeprefix(f"{left.transport}: "),
        }
        _LOG.warning("Changed to the edge %s, since %s %s", line.transport, left.transport, causes[state])

    def _rest(self, line: Line, now_s: float) -> None:
        self._resting_until_s[line] = now_s + self._rests_s[line] * random.uniform(1, 1.5)
        self._rests_s[line] = min(2 * self._rests_s[line], _LONGEST_REST_S)


def _found(line: Line, now_s: float) -> State:
    """The state of an edge on trial, which gets no patience."""
    return max(line.state(now_s), State.OVERLOADED if line.is_busy(now_s) else State.SERVES)
