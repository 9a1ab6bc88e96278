"""Jobs with no server round them."""

import asyncio
import time

from tandem.edge.job import Job
from tandem.link.wire import Request


class Jobs(list):
    def __init__(self):
        self.loop = asyncio.new_event_loop()

    def new(self, vehicle, left_ms=1e9, stream=0, **fields):
        request = Request(stream, len(self), bytes(8), left_ms, b"")
        self.append(Job(vehicle, request, time.monotonic(), self.loop.create_future(), **fields))
        return self[-1]

    def replies(self):
        """By frame."""
        self.loop.run_until_complete(asyncio.sleep(0))
        return {job.request.frame: job.reply.result() for job in self if job.reply.done()}
