"""A TCP relay on loopback that plays a trace on the real clock."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Callable

from tandem.replay.trace import SEGMENT_BYTES, Bottleneck, Trace

LOOPBACK = "127.0.0.1"
_PACKETS_IN_FLIGHT = 4096
_ROUNDING_S = 0.0005  # epoll rounds a wait up to a whole millisecond


class Shaper:
    """Carries connections to `port` on to the target. They share one uplink; the way back only takes its time.

    In an outage, as in a tunnel, bytes wait and nothing says why.
    """

    def __init__(self, target_port: int, trace: Trace, rtt_ms: float) -> None:
        self._trace = trace
        self._target_port = target_port
        self._delay_s = rtt_ms / 2e3
        self._is_up, self._is_closed = asyncio.Event(), asyncio.Event()
        self._is_up.set()

    def __enter__(self) -> Shaper:
        """Starts to listen, and to play the trace."""
        listener = socket.create_server((LOOPBACK, 0))
        self.port: int = listener.getsockname()[1]
        self._start_trace(time.monotonic())
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(self._serve(listener),))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._is_closed.set)
        self._thread.join()
        self._loop.close()

    def set_up(self, is_up: bool) -> None:
        """Cuts the link both ways, whatever the trace says, or restores it."""
        self._loop.call_soon_threadsafe(self._is_up.set if is_up else self._is_up.clear)

    def rewind(self) -> float:
        """Plays the trace from its start, with a new `uplink`. Returns that moment on the monotonic clock."""
        self._loop.call_soon_threadsafe(self._start_trace, now_s := time.monotonic())
        return now_s

    def _start_trace(self, now_s: float) -> None:
        self.uplink, self._started_s = Bottleneck(self._trace), now_s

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
            await asyncio.sleep(self._up_s(0) + self._delay_s - time.monotonic())  # TCP's own handshake
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._target_port)
            # asyncio leaves Nagle's algorithm on for a listener that was made without naming its protocol.
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.gather(
                self._carry(reader, far_writer, self._up_s), self._carry(far_reader, writer, self._down_s)
            )

    def _up_s(self, size: int) -> float:
        return self._started_s + self.uplink.send(size, time.monotonic() - self._started_s) + self._delay_s

    def _down_s(self, size: int) -> float:
        self._loop.call_later(self._delay_s, self._up_s, 0)  # its acknowledgement
        return time.monotonic() + self._delay_s

    async def _carry(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, arrival_s: Callable[[int], float]
    ) -> None:
        flying: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_PACKETS_IN_FLIGHT)

        async def send() -> None:
            with contextlib.suppress(OSError):
                while packet := await reader.read(SEGMENT_BYTES):
                    await self._is_up.wait()
                    await flying.put((arrival_s(len(packet)), packet))
            await flying.put((0.0, b""))

        async def deliver() -> None:
            while True:
                due_s, packet = await flying.get()
                await asyncio.sleep(due_s - time.monotonic() - _ROUNDING_S)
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
