"""Shares a run's minutes among its phases, and reports how far each has come."""

import time
from collections.abc import Callable, Iterator

from tandem.training.checkpoint import RunState

_SAVE_EVERY_S = 10.0

Show = Callable[[str, str], None]  # is told the activity and a detail, very often


def unseen(_activity: str, _detail: str) -> None:
    """Shows nothing."""


class Schedule:
    """A resumed run gets the time that the interrupted one had left, and its start-up again."""

    def __init__(self, minutes: float, started_s: float, state: RunState, show: Show = unseen) -> None:
        if minutes > state.minutes and state.done:  # what was done is now a smaller share of the first phase
            first, done = next(iter(state.done.items()))
            state.done = {first: done * state.minutes / minutes}
        state.minutes = minutes
        self._state = state
        self._end_s = started_s + minutes * 60
        self.show = show

    def resume(self, least_s: float) -> None:
        """Takes off the time that an earlier run spent after this point, but leaves `least_s`."""
        self._end_s -= max(0.0, min(self._state.spent_s, self.left_s() - least_s))

    def done(self, name: str) -> float:
        """The share of a phase that is done."""
        return self._state.done.get(name, 0.0)

    def left_s(self) -> float:
        """Seconds until the run must end."""
        return self._end_s - time.monotonic()

    def overrun_s(self) -> int:
        """Whole seconds since the run should have ended, or 0."""
        return max(0, round(-self.left_s()))

    def phase(self, name: str, seconds: float, least_steps: int, save: Callable[[], None]) -> Iterator[float]:
        """The share of the phase that is done, before each step, until `seconds` and `least_steps` have passed."""
        first, spent_s = self.done(name), self._state.spent_s
        start_s = saved_s = time.monotonic()
        done, steps = first, 0
        while done < 1:
            self.show(name, f"{done:.0%}")
            yield done
            now_s, steps = time.monotonic(), steps + 1
            done = min(1.0, first + (1 - first) * (now_s - start_s) / max(seconds, 1e-3), first + steps / least_steps)
            self._state.done[name], self._state.spent_s = done, spent_s + now_s - start_s
            if done == 1 or now_s - saved_s > _SAVE_EVERY_S:
                save()
                saved_s = now_s
