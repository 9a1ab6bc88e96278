"""A TCP relay on loopback that plays a cellular link."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import threading
from dataclasses import dataclass

LOOPBACK = "127.0.0.1"
_PACKET_BYTES = 1400
_PACKETS_IN_FLIGHT = 256


@dataclass
class _Direction:
    """All connections share its rate."""

    rate_bps: float
    free_at_s: float = 0.0


class Relay:
    """Carries connections to `port` on to the target. During a cut, as in a tunnel, bytes wait and nothing says why."""

    def __init__(self, target_port: int, up_bps: float, down_bps: float, delay_ms: float) -> None:
        self._target_port = target_port
        self._up, self._down = _Direction(up_bps), _Direction(down_bps)
        self._delay_s = delay_ms / 1e3
        self._is_up, self._is_closed = asyncio.Event(), asyncio.Event()
        self._is_up.set()

    def __enter__(self) -> Relay:
        listener = socket.create_server((LOOPBACK, 0))
        self.port: int = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(self._serve(listener),))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._is_closed.set)
        self._thread.join()
        self._loop.close()

    def set_up(self, is_up: bool) -> None:
        """Restores the link, or cuts it."""
        self._loop.call_soon_threadsafe(self._is_up.set if is_up else self._is_up.clear)

    async def _serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._connect, sock=listener)
        await self._is_closed.wait()
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._target_port)
            # asyncio leaves Nagle's algorithm on for a listener that was made without naming its protocol.
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.gather(self._carry(reader, far_writer, self._up), self._carry(far_reader, writer, self._down))

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, direction: _Direction) -> None:
        flying: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_PACKETS_IN_FLIGHT)

        async def send() -> None:
            with contextlib.suppress(OSError):
                while packet := await reader.read(_PACKET_BYTES):
                    await self._is_up.wait()
                    start_s = max(direction.free_at_s, self._loop.time())
                    direction.free_at_s = start_s + 8 * len(packet) / direction.rate_bps
                    await flying.put((direction.free_at_s + self._delay_s, packet))
            await flying.put((0.0, b""))

        async def deliver() -> None:
            while True:
                due_s, packet = await flying.get()
                await asyncio.sleep(due_s - self._loop.time())
                await self._is_up.wait()
                if not packet:
                    return
                if not writer.is_closing():
                    writer.write(packet)

        with contextlib.closing(writer):
            await asyncio.gather(send(), deliver())


def free_port() -> int:
    """A port of loopback that nothing listens on now."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])
