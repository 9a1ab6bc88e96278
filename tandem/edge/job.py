"""A request on its way through the edge."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tandem.core.frame import Array
from tandem.link.wire import Reply, Request, Status

if TYPE_CHECKING:
    from tandem.edge.tails import Tail


@dataclass(slots=True, eq=False)
class Job:
    """A request, and the place for its reply. Any thread may answer it."""

    vehicle: str
    request: Request
    arrived_s: float
    reply: asyncio.Future[Reply]
    cost_ms: float = 0.0  # what it takes from the other vehicles
    expected_ms: float = 0.0  # from its start to its answer
    tail: Tail | None = None  # None for the pretrained model
    tensor: Array | None = None  # its payload, if that was decoded on arrival
    output: Array | None = None  # a batch's tensor for it, which is still to be read
    clock: Callable[[], float] = time.monotonic

    @property
    def waited_ms(self) -> float:
        """The time since it arrived."""
        return (self.clock() - self.arrived_s) * 1e3

    @property
    def slack_ms(self) -> float:
        """How much longer it can wait, and still be in time."""
        return self.request.time_left_ms - self.waited_ms - self.expected_ms

    def answer(self, reply: Reply) -> None:
        """Ends its call."""
        answer_all([(self, reply)])

    def skip(self, share_ms: float = 0.0) -> None:
        """Tells the vehicle not to wait, and how long the work would have taken."""
        self.answer(Reply.skipping(self.request.frame, self.waited_ms, self.expected_ms, share_ms))

    def fail(self) -> None:
        """Tells the vehicle that the model raised an error."""
        reason = "The edge's model failed on the payload. See the server's log."
        self.answer(Reply.refusing(Status.MALFORMED, self.request.frame, reason))


def answer_all(replies: Sequence[tuple[Job, Reply]]) -> None:
    """Ends several calls, and wakes the thread that serves them only once."""
    replies[0][0].reply.get_loop().call_soon_threadsafe(_deliver, replies)


def _deliver(replies: Sequence[tuple[Job, Reply]]) -> None:
    for job, reply in replies:
        if not job.reply.done():  # its vehicle may have hung up
            job.reply.set_result(reply)
