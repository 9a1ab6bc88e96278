"""The edge's own processes. Each has a socket to the server, and ends when that closes."""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Sequence


def start_child(
    command: Sequence[str], threads: int, *, files: Sequence[int] = (), words: Sequence[str] = ()
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """The process and the server's end of its socket, or OSError. It gets its own end, the files, and the words."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        shared = [theirs.fileno(), *files]
        process = subprocess.Popen(
            [*command, *map(str, shared), *words],
            pass_fds=shared,
            env={"OMP_NUM_THREADS": str(threads), **os.environ},
            start_new_session=True,  # Ctrl-C is for the server, which ends this process itself
        )
        return process, ours.dup()
