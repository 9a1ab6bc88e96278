"""Shares a run's minutes among its phases, and shows how far each has come."""

import sys
import time
from collections.abc import Callable, Iterator

from tandem.training.checkpoint import RunState

_SAVE_EVERY_S = 10.0
_LINE_EVERY_S = 15.0  # when the output is a log and not a terminal


class Schedule:
    """A resumed run gets the time that the interrupted one had left, and its start-up again."""

    def __init__(self, minutes: float, started_s: float, state: RunState) -> None:
        if minutes > state.minutes and state.done:  # what was done is now a smaller share of the first phase
            first, done = next(iter(state.done.items()))
            state.done = {first: done * state.minutes / minutes}
        state.minutes = minutes
        self._state = state
        self._started_s = started_s
        self._end_s = started_s + minutes * 60
        self._shown = ("", 0.0)

    def resume(self, least_s: float) -> None:
        """Takes off the time that an earlier run spent after this point, but leaves `least_s`."""
        self._end_s -= max(0.0, min(self._state.spent_s, self.left_s() - least_s))

    def left_s(self) -> float:
        """Seconds until the run must end."""
        return self._end_s - time.monotonic()

    def phase(self, name: str, seconds: float, least_steps: int, save: Callable[[], None]) -> Iterator[float]:
        """The share of the phase that is done, before each step, until `seconds` and `least_steps` have passed."""
        first, spent_s = self._state.done.get(name, 0.0), self._state.spent_s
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

    def show(self, activity: str, detail: str = "") -> None:
        """Tells the user: on a terminal in one line for each activity, elsewhere in a line now and then."""
        now_s, is_new = time.monotonic(), activity != self._shown[0]
        if is_new or now_s - self._shown[1] > (0.5 if sys.stderr.isatty() else _LINE_EVERY_S):
            minutes, seconds = divmod(round(now_s - self._started_s), 60)
            overwrite = "\x1b[F\x1b[K" if sys.stderr.isatty() and not is_new else ""
            print(f"{overwrite}[{minutes}:{seconds:02}] {activity} {detail}".rstrip(), file=sys.stderr, flush=True)
            self._shown = (activity, now_s)
