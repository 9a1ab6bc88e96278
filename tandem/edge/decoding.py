"""Decodes features in other processes: `python -m tandem.edge.decoding SOCKET`.

The entropy coder holds Python's lock, so in the server's own process it would limit the vehicles that a GPU serves.
"""

from __future__ import annotations

import contextlib
import functools
import queue
import socket
import subprocess
import sys
from multiprocessing.connection import Connection

import numpy as np

from tandem.coding.features import FeatureCoder, Tables
from tandem.core.errors import PayloadError
from tandem.core.frame import Array

_CODERS_KEPT = 64


class Decoders:
    """Any thread may call `decode`. A process that dies costs one request, and is replaced."""

    def __init__(self, count: int) -> None:
        self._idle: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        for _ in range(count):
            self._idle.put(_Process())

    def decode(self, tables: bytes, payload: bytes) -> Array:
        """The latent in a payload, by the stored tables; PayloadError if it is malformed."""
        process = self._idle.get()
        try:
            process.connection.send((tables, payload))
            result = process.connection.recv()
        except (EOFError, OSError) as error:
            process.close()
            process = _Process()
            raise PayloadError("The edge's decoder ended while it read the payload.") from error
        finally:
            self._idle.put(process)
        if isinstance(result, PayloadError):
            raise result
        return np.asarray(result)

    def close(self) -> None:
        """Ends the processes. No call may be in progress."""
        while not self._idle.empty():
            self._idle.get().close()


class _Process:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self.connection = Connection(ours.detach())
        with theirs:
            command = [sys.executable, "-m", __name__, str(theirs.fileno())]
            # Ctrl-C is for the server. This process ends when its socket closes.
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)

    def close(self) -> None:
        self.connection.close()
        self._process.wait()


@functools.lru_cache(_CODERS_KEPT)
def _coder(tables: bytes) -> FeatureCoder:
    return FeatureCoder(Tables.model_validate_json(tables))


def _serve() -> None:
    with contextlib.suppress(EOFError, ConnectionError), Connection(int(sys.argv[1])) as server:
        while True:
            tables, payload = server.recv()
            try:
                server.send(_coder(tables).decode(payload))
            except PayloadError as error:
                server.send(error)


if __name__ == "__main__":
    _serve()
