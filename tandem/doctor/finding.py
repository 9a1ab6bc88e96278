"""What one check found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tandem.core.errors import TandemError


@dataclass(frozen=True, slots=True)
class Finding:
    """A warning is of what works now, and a fault of what doesn't. The text of either says what to do."""

    level: Literal["ok", "skipped", "warning", "fault"]
    text: str


def found_by(check: Callable[[], Finding]) -> Finding:
    """The check's finding; an error that the user can mend is a fault."""
    try:
        return check()
    except TandemError as error:
        return Finding("fault", str(error))
    except OSError as error:
        return Finding("fault", f"{error}. Check its name and permissions.")
