"""The processes that a benchmark starts, and their memory."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

# The command reports its own peak, since the one that `wait4` gives includes that of the process that started it.
_REPORTING = """
import atexit, time
from benchmarks.processes import peak_mb
from tandem.cli.main import main
atexit.register(lambda: print(time.process_time(), peak_mb()))
main()
"""


class Cost(NamedTuple):
    """Of a whole command."""

    wall_s: float
    cpu_s: float
    peak_mb: float


@contextmanager
def started(job: Callable[..., None], *arguments: object) -> Iterator[Connection]:
    """A pipe to the job, in a process of its own. The job takes the other end last, and ends when it is sent False."""
    pipe, far_end = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=job, args=(*arguments, far_end), daemon=True)
    process.start()
    far_end.close()
    yield pipe
    pipe.send(False)
    process.join()


def cost_of(*words: str | Path) -> Cost:
    """Runs `tandem` with those arguments, and with no limit on threads but its own."""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    start_s = time.monotonic()
    printed = subprocess.check_output([sys.executable, "-c", _REPORTING, *words], text=True, env=environment)
    return Cost(time.monotonic() - start_s, *map(float, printed.split()[-2:]))


def resident_mb() -> float:
    """This process's resident size."""
    return _status_mb("self", "VmRSS")


def peak_mb(pid: int | str = "self") -> float:
    """A process's largest resident size so far."""
    return _status_mb(pid, "VmHWM")


def _status_mb(pid: int | str, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6
