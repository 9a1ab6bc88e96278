"""gRPC's standard health service. The name "" stands for the process, and the edge's own for a model that is ready."""

from __future__ import annotations

import asyncio
import math
import time
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tandem.link import wire

_DRAIN_S = 1.0
_CHECKED_LATELY_S = 60.0


class Health(health.aio.HealthServicer):  # type: ignore[misc]
    """For the thread that serves calls."""

    def __init__(self, server: grpc.aio.Server) -> None:
        super().__init__()
        self._checked_s = -math.inf
        health_pb2_grpc.add_HealthServicer_to_server(self, server)

    async def Check(self, request: Any, context: grpc.aio.ServicerContext) -> Any:  # noqa: N802
        """The status of a name."""
        self._checked_s = time.monotonic()
        return await super().Check(request, context)

    async def show(self, can_serve: bool) -> None:
        """Sets the edge's status."""
        statuses = health_pb2.HealthCheckResponse
        await self.set(wire.SERVICE, statuses.SERVING if can_serve else statuses.NOT_SERVING)

    async def drain(self) -> None:
        """Turns both names to NOT_SERVING, and gives whoever polls a moment to see that."""
        await self.enter_graceful_shutdown()
        if time.monotonic() < self._checked_s + _CHECKED_LATELY_S:
            await asyncio.sleep(_DRAIN_S)
