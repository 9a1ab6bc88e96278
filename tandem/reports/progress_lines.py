"""Tells the user how far a long run has come."""

import sys
import time

_LINE_EVERY_S = 15.0  # when the output is a log and not a terminal


class ProgressLines:
    """On a terminal one line for each activity, and elsewhere a line now and then."""

    def __init__(self) -> None:
        self._started_s = time.monotonic()
        self._shown = ("", 0.0)

    def __call__(self, activity: str, detail: str) -> None:
        """Writes to standard error, if it is time to."""
        now_s, is_new = time.monotonic(), activity != self._shown[0]
        if is_new or now_s - self._shown[1] > (0.5 if sys.stderr.isatty() else _LINE_EVERY_S):
            minutes, seconds = divmod(round(now_s - self._started_s), 60)
            overwrite = "\x1b[F\x1b[K" if sys.stderr.isatty() and not is_new else ""
            print(f"{overwrite}[{minutes}:{seconds:02}] {activity} {detail}".rstrip(), file=sys.stderr, flush=True)
            self._shown = (activity, now_s)
