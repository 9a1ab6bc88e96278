"""Whether privacy is on, for all the processes that share a state folder. A message may reach only one of them."""

import os
from collections import deque
from pathlib import Path

from tandem.core.files import locked, replace_durably

_Mark = tuple[tuple[int, int], ...]  # differs with each `true`, and is empty while privacy is off


class PrivacyFlag:
    """A file's being there is all that counts, so no damage to it ends privacy. For one thread."""

    def __init__(self, state_folder: str | Path) -> None:
        self.path = Path(state_folder).expanduser() / "privacy.on"
        self._seen = self._mark(())
        self._known = deque([self._seen] * 2, maxlen=2)  # at the last two looks
        self.is_on = bool(self._seen)

    def look(self) -> None:
        """Follows what other processes have changed. Messages that wait must be handled between two looks."""
        if (mark := self._mark(self._seen)) != self._seen:
            self._seen, self.is_on = mark, bool(mark)
        self._known.append(mark)

    def turn_on(self) -> None:
        """OSError if it is on for this process only."""
        self.is_on = True
        with locked(self.path):
            if self.path.exists():
                os.utime(self.path)
            else:
                replace_durably(self.path, b"")
            self._note(self._mark(self._seen))

    def turn_off(self) -> None:
        """Unless another process has only just turned it on, for that may be the newer word. OSError as above."""
        if (mark := self._mark(self._seen)) and mark != self._known[0]:
            return
        self.is_on = False
        if mark:
            with locked(self.path):
                if self._mark(mark) not in ((), mark):
                    self.is_on = True
                    return
                for path in self._paths():
                    path.unlink(missing_ok=True)
        self._note(())

    def _note(self, mark: _Mark) -> None:
        self._seen = mark
        self._known.extend([mark] * 2)

    def _paths(self) -> list[Path]:
        """A stored flag may have a namespace's hash in its name."""
        return sorted(each for each in self.path.parent.iterdir() if each.match("privacy*.on"))

    def _mark(self, otherwise: _Mark) -> _Mark:
        try:
            return tuple((each.st_ino, each.st_mtime_ns) for each in map(os.stat, self._paths()))
        except OSError:
            return otherwise
