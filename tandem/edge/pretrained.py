"""Serves a pretrained model to vehicles that have no bundle yet."""

from __future__ import annotations

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace

from tandem.core.programs import module_command
from tandem.edge.child import Child
from tandem.edge.job import Job
from tandem.edge.waiting import FairQueue, WorkTime
from tandem.link.wire import Reply, Status

_LOG = logging.getLogger(__name__)
_COMMAND = module_command("tandem.edge.oracle_process")
_FIRST_RETRY_S = 2.0
_LONGEST_RETRY_S = 600.0


class PretrainedModel:
    """It has a queue and a process of its own, so that neither loading it nor running it holds up a tail."""

    def __init__(self, name: str, threads: int, queue_limit: int) -> None:
        self.name = name
        self.is_ready = False
        self.fault = ""  # why its process last ended, until another is ready
        self.queue = FairQueue(queue_limit)
        self.work = WorkTime()
        self._queue_limit = queue_limit
        self._threads = threads
        self._was_ready = False
        self._closed = threading.Event()

    @property
    def state(self) -> str:
        """`ready`, `loading`, or `failed` with the cause."""
        return "ready" if self.is_ready else f"failed: {self.fault}" if self.fault else "loading"

    @property
    def has_failed_to_load(self) -> bool:
        """Whether it has failed, and was never ready."""
        return bool(self.fault) and not self._was_ready

    def serve(self) -> None:
        """Replies to jobs until `close`. A process that fails is started again, less and less often."""
        retry_s = _FIRST_RETRY_S
        while True:
            fault = self._run_process()
            retry_s = _FIRST_RETRY_S if self.is_ready else min(4 * retry_s, _LONGEST_RETRY_S)
            self.is_ready = False
            self.queue.close()
            if self._closed.is_set():
                return
            if fault != self.fault:
                _LOG.warning("The pretrained model %s failed. %s", self.name, fault)
            self.fault = fault
            if self._closed.wait(retry_s):
                return

    def close(self) -> None:
        """Makes `serve` end its process and return."""
        self._closed.set()
        self.queue.close()

    def _run_process(self) -> str:
        """Why it ended."""
        try:
            child = Child(_COMMAND, self._threads, self._closed, self.name)
        except OSError as error:
            return f"Its process can't start: {error}."
        with child, suppress(EOFError, OSError):
            if fault := child.receive().decode():
                return fault
            self.queue = FairQueue(self._queue_limit)
            self.is_ready, self._was_ready, self.fault = True, True, ""
            while not self._closed.is_set() and (job := self.queue.take()) is not None:
                self._do(job, child)
        return f"Its process ended with status {child.process.returncode}. It may have run out of memory."

    def _do(self, job: Job, child: Child) -> None:
        queue_ms = job.waited_ms
        try:
            reply = Reply.decode(child.ask(job.request.payload))
        except (EOFError, OSError):
            job.skip()
            raise
        if reply.status == Status.ANSWERED:
            self.work.add(reply.work_ms, time.monotonic())
        job.answer(replace(reply, frame=job.request.frame, queue_ms=queue_ms))
