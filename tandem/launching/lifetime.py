"""How a node has its launcher start it again, or not. Humble's `ros2 launch` respawns after any end, for ever."""

import faulthandler
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from tandem.core.errors import TandemError
from tandem.storage.store import StoreError

ENDS_WITH = "TANDEM_ENDS_WITH"  # a launch file's, for a node that should end with that topic's publisher
RESPAWNED = "TANDEM_RESPAWNED"  # a launch file's: "true" beside `respawn`
START_S = "TANDEM_START_S"  # a launch file's: how long a node may take to start
HANG_S = "TANDEM_HANG_S"  # a launch file's: how long a node that has started may stand still
BY_STATUS = "by_status"  # what `tandem launch` makes of that, since it heeds the two statuses below
MISTAKEN, FINISHED = 78, 79


def end_after(variable: str) -> None:
    """Ends the process after that variable's seconds, unless it is called again, and shows where each thread stood.

    That works even in a library that holds Python's lock, as rclpy does while it takes a message.
    """
    faulthandler.cancel_dump_traceback_later()
    if limit_s := float(os.environ.get(variable) or 0):
        faulthandler.dump_traceback_later(limit_s, exit=True)


def end_on(error: TandemError | OSError) -> NoReturn:
    """Ends a node with one line. A new start may cure a fault of the machine or the store, and no user's mistake."""
    print(f"Error: {Path(sys.argv[0]).name}: {error}", file=sys.stderr, flush=True)
    if not isinstance(error, OSError | StoreError):
        stay_down(MISTAKEN)
    sys.exit(1)


def cannot_end() -> bool:
    """Whether this node's launcher would start it again after any end."""
    return os.environ.get(RESPAWNED) == "true"


def stay_down(status: int = FINISHED) -> None:
    """Ends a respawned node for good. Returns in any other."""
    if os.environ.get(RESPAWNED) == BY_STATUS:
        sys.exit(status)
    if cannot_end():
        for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
            with suppress(OSError):
                os.set_inheritable(descriptor, descriptor <= 2)  # DDS's sockets and locks would stay open
        os.execvp("sleep", ["sleep", "infinity"])  # the launcher sees no end, and all that the node held is freed
