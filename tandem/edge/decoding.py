"""Where payloads are decoded on arrival. Only the thread that serves calls may use any of it.

Decoding holds Python's lock, so in the server's own process it would limit the vehicles that a GPU serves.
"""

from __future__ import annotations

import asyncio
import ctypes
import mmap
import os
import pickle
import socket
import subprocess
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol

from tandem.core.programs import module_command
from tandem.edge.child import start_child
from tandem.edge.decoders import Decoders

_COMMAND = module_command("tandem.edge.decoders")
_MEMORY_BYTES = 128 << 20  # twice the largest tensor that a bundle may have; only what is touched takes room
_CLOSE_ON_EXEC = 1


class Place(Protocol):
    """Holds one `Decoders`."""

    def call(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        """The result of one of its methods. Calls run in the order in which they are made."""

    def close(self) -> None:
        """Ends it for good."""


class InThread:
    """For an edge with no GPU, whose models take far longer than its decoders."""

    def __init__(self) -> None:
        self._decoders, self._thread = Decoders(), ThreadPoolExecutor(1, "tandem-decode")

    def call(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        """The result of a method."""
        return asyncio.get_running_loop().run_in_executor(self._thread, getattr(self._decoders, method), *arguments)

    def close(self) -> None:
        """Ends the thread."""
        self._thread.shutdown(wait=False)


class InProcess:
    """A process that dies fails the calls that wait for it with OSError, and the next call starts another."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        # Some builds of Python lack os.memfd_create, and a container's /dev/shm is too small.
        self._file = ctypes.CDLL(None).memfd_create(b"tandem-decode", _CLOSE_ON_EXEC)
        os.ftruncate(self._file, _MEMORY_BYTES)
        self._memory = mmap.mmap(self._file, 0)
        self._calls: deque[tuple[asyncio.Future[Any], object]] = deque()  # the first is under way
        self._child: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def call(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        """The result of a method."""
        if self._child is None:
            self._child = start_child(_COMMAND, 1, files=[self._file])
            self._loop.add_reader(self._child[1], self._receive, self._child[1])
        self._calls.append((result := self._loop.create_future(), (method, arguments)))
        if len(self._calls) == 1:
            self._send(self._child[1])
        return result

    def close(self) -> None:
        """Ends the process, and frees the memory."""
        self._end()
        self._memory.close()
        os.close(self._file)

    def _send(self, child: socket.socket) -> None:
        self._memory.seek(0)
        pickle.dump(self._calls[0][1], self._memory, pickle.HIGHEST_PROTOCOL)
        with suppress(ConnectionError):  # `_receive` hears of its death
            child.send(b"\0")

    def _receive(self, child: socket.socket) -> None:
        with suppress(ConnectionError):
            if child.recv(1):
                _settle(self._calls.popleft()[0], pickle.loads(self._memory))
                if self._calls:
                    self._send(child)
                return
        self._end()

    def _end(self) -> None:
        if self._child is not None:
            (process, child), self._child = self._child, None
            self._loop.remove_reader(child)
            child.close()
            process.kill()
            process.wait()
        while self._calls:
            _settle(self._calls.popleft()[0], OSError("its process ended"))


def _settle(future: asyncio.Future[Any], result: object) -> None:
    if not future.done():
        future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)
