"""Lets a new node hear the others' replies to its first announcement."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def new_threads_held_back() -> Iterator[None]:
    """Threads that start inside share this one's core and don't pre-empt it, until the end.

    Fast DDS announces a node before it is ready to receive, and its threads throw away what they read until then.
    A reply comes once, so the node would wait up to 3 s for the camera. Held back, they leave it in the socket.
    """
    cores = os.sched_getaffinity(0)
    if os.sched_getscheduler(0) != os.SCHED_OTHER:  # the user's choice stands
        yield
        return
    with suppress(OSError):  # a sandbox may refuse it
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.sched_setaffinity(0, [secrets.choice(list(cores))])
    try:
        yield
    finally:
        for thread in map(int, os.listdir("/proc/self/task")):  # noqa: PTH208
            with suppress(OSError):
                if os.sched_getscheduler(thread) == os.SCHED_BATCH:
                    os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))
                    os.sched_setaffinity(thread, cores)
