"""Where labelling and training run. By default that is one child process, whose crash or end costs the loop nothing."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Protocol, TypeVar

from tandem.core.errors import TandemError, not_installed

_T = TypeVar("_T")
# multiprocessing would run the parent's script again, and a node's script has no guard against that.
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


class WorkerError(TandemError):
    """A worker died, or its job failed in a way that nobody foresaw. Another try may work."""


class Workers(Protocol):
    """A job is a function of no arguments that can be pickled. It is given no store and no key."""

    def count(self) -> int:
        """How many jobs can run at once."""

    def submit(self, job: Callable[[], _T]) -> "Future[_T | Exception]":
        """What `attempt` will make of the job, or a WorkerError if its worker dies."""

    def abandon(self, job: "Future[Any]") -> None:
        """Ends a job, with its worker."""

    def close(self) -> None:
        """Ends all jobs at once."""


def attempt(job: Callable[[], _T]) -> _T | Exception:
    """The job's result, or its error as a value that can cross to another process."""
    try:
        return job()
    except TandemError as error:
        return error
    except ModuleNotFoundError as error:
        return TandemError(f"A worker of the cloud can't start its job. {not_installed(error)}")
    except Exception as error:
        return WorkerError(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def open_workers(ray_address: str) -> Workers:
    """A Ray cluster's, or with no address one here."""
    if not ray_address:
        return LocalWorker()
    from tandem.cloud.cluster import RayWorkers

    return RayWorkers(ray_address)


class LocalWorker:
    """A child process that is started again whenever it has died."""

    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._is_closed = False

    def count(self) -> int:
        """One."""
        return 1

    def submit(self, job: Callable[[], _T]) -> "Future[_T | Exception]":
        """Queues a job."""
        return self._queue.submit(self._call, job)

    def abandon(self, job: "Future[Any]") -> None:
        """Kills the child, if it is at that job."""
        with self._lock:
            if not job.cancel() and not job.done() and self._child:
                self._child[0].kill()

    def close(self) -> None:
        """Kills the child."""
        with self._lock:
            self._is_closed = True
            if self._child:
                self._child[0].kill()
        self._queue.shutdown(cancel_futures=True)
        self._reap()

    def _call(self, job: Callable[[], Any]) -> Any:
        with self._lock:
            if self._is_closed:
                return WorkerError("the loop has stopped")
            _, connection = self._child = self._child or _start()
        try:
            connection.send(job)
            return connection.recv()
        except (EOFError, OSError):
            status = self._reap()
            return WorkerError(f"the worker {f'got signal {-status}' if status < 0 else f'ended with status {status}'}")

    def _reap(self) -> int:
        with self._lock:
            child, self._child = self._child, None
        if child is None:
            return 0
        child[1].close()
        child[0].communicate()
        return child[0].returncode


def _start() -> tuple["subprocess.Popen[bytes]", Connection]:
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-c", _CHILD, str(theirs.fileno()), *sys.path]
        # In a session of its own, a terminal's Ctrl-C reaches only the loop.
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], start_new_session=True)
    return process, ours


def serve(descriptor: int) -> None:
    """The child's life: it does each job that comes, and ends with its parent, even in mid-job."""

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    connection = Connection(descriptor)
    try:
        while True:
            connection.send(attempt(connection.recv()))
    except (EOFError, ConnectionError):
        return
