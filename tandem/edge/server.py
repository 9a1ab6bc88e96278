"""The gRPC server that vehicles call."""

from __future__ import annotations

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

from tandem.core.errors import InputError, PayloadError
from tandem.edge.settings import EdgeSettings
from tandem.edge.waiting import FairQueue, Job
from tandem.edge.worker import Worker, open_bundles
from tandem.link import wire
from tandem.link.address import Address
from tandem.link.credentials import credentials_for
from tandem.link.wire import Reply, Request, Status

_SPARE_CALLS = 128  # beside the queued ones: probes, and requests whose bytes are still arriving
_ACTIVE_S = 10.0
_STOP_GRACE_S = 1.0
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server on the port would silently take half the vehicles
    ("grpc.max_receive_message_length", wire.MAX_REQUEST_BYTES),
    ("grpc.max_concurrent_streams", 8),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 10_000),  # frees the connections that vehicles have left behind
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.max_connection_idle_ms", 30_000),
    ("grpc.server_handshake_timeout_ms", 30_000),
]


@dataclass(frozen=True, slots=True)
class EdgeStats:
    """Counts since the server started, and its load now."""

    answered: int
    skipped: int  # would have missed the deadline, or lost their place in the queue
    refused: int  # malformed, or for a tail that this server doesn't hold
    queued: int
    vehicles: int  # heard from in the last ten seconds
    last_refusal: str


class EdgeServer:
    """Finishes split and JPEG requests for many vehicles."""

    def __init__(self, settings: EdgeSettings) -> None:
        """Checks the settings and opens the bundles; TandemError if any is bad."""
        self._settings = settings
        self._address = Address.parse(settings.listen, "listen")
        self._credentials = credentials_for(self._address, settings.credentials, "edge")
        self._bundles = open_bundles(settings.bundle)
        self.bundle_ids = tuple(bundle.id for bundle in self._bundles)
        self.port = self._address.port  # where that is 0, `start` sets the one that the system chose
        self._queue = FairQueue(settings.queue_limit)
        self._lock = threading.Lock()
        self._counts: Counter[Status] = Counter()
        self._heard_s: dict[str, float] = {}  # by vehicle, oldest first
        self._last_refusal = ""
        self._tails: frozenset[bytes] = frozenset()
        self._server: grpc.Server | None = None
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Warms the models up and returns once vehicles can call; InputError if the address can't be had."""
        workers = [Worker(self._bundles, self._settings.threads) for _ in range(self._settings.workers)]
        self._tails = frozenset(workers[0].tails)
        calls = self._settings.queue_limit + len(workers) + _SPARE_CALLS
        methods = {
            wire.FINISH: grpc.unary_unary_rpc_method_handler(self._finish),
            wire.PROBE: grpc.unary_unary_rpc_method_handler(self._probe),
        }
        server = grpc.server(
            ThreadPoolExecutor(calls, "tandem-call"),
            [grpc.method_handlers_generic_handler(wire.SERVICE, methods)],
            options=_OPTIONS,
            maximum_concurrent_rpcs=calls,
        )
        self.port = self._bind(server)
        self._queue = FairQueue(self._settings.queue_limit)
        self._threads = [
            threading.Thread(target=worker.serve, args=(self._queue,), name="tandem-edge", daemon=True)
            for worker in workers
        ]
        for thread in self._threads:
            thread.start()
        server.start()
        self._server = server

    def stop(self) -> None:
        """Gives the calls in progress a second to end, and frees the port."""
        server, self._server = self._server, None
        if server is not None:
            server.stop(_STOP_GRACE_S).wait()
            self._queue.close()
            for thread in self._threads:
                thread.join()

    def stats(self) -> EdgeStats:
        """The counts and the load."""
        with self._lock:
            self._forget_silent_vehicles()
            return EdgeStats(
                answered=self._counts[Status.ANSWERED],
                skipped=self._counts[Status.SKIPPED],
                refused=self._counts[Status.UNKNOWN_TAIL] + self._counts[Status.MALFORMED],
                queued=len(self._queue),
                vehicles=len(self._heard_s),
                last_refusal=self._last_refusal,
            )

    def _bind(self, server: grpc.Server) -> int:
        try:
            if self._credentials is None:
                return int(server.add_insecure_port(str(self._address)))
            pair = (self._credentials.key, self._credentials.certificate)
            tls = grpc.ssl_server_credentials([pair], self._credentials.authority, require_client_auth=True)
            return int(server.add_secure_port(str(self._address), tls))
        except RuntimeError as error:
            raise InputError(
                f"Can't listen on {self._address}: the port is in use or reserved, or the address isn't this "
                "machine's. Stop the other server, or set listen to another."
            ) from error

    def _probe(self, _: bytes, context: grpc.ServicerContext) -> bytes:
        self._hear(context)
        return b""

    def _finish(self, message: bytes, context: grpc.ServicerContext) -> bytes:
        reply = self._reply(message, self._hear(context))
        with self._lock:
            self._counts[reply.status] += 1
            self._last_refusal = reply.refusal or self._last_refusal
        return reply.encode()

    def _reply(self, message: bytes, vehicle: str) -> Reply:
        try:
            request = Request.decode(message)
        except PayloadError as error:
            return Reply.refusing(Status.MALFORMED, 0, str(error))
        if request.tail_id not in self._tails:
            reason = (
                f"The edge doesn't hold the tail {request.tail_id.hex()}: its bundles are "
                f"{', '.join(self.bundle_ids[:8])}. Give it the vehicle's bundle."
            )
            return Reply.refusing(Status.UNKNOWN_TAIL, request.frame, reason)
        job = Job(vehicle, request, time.monotonic())
        self._queue.put(job)
        return job.reply.result()

    def _hear(self, context: grpc.ServicerContext) -> str:
        """The caller: its certificate's name, or on plain loopback its connection."""
        if self._credentials is None:
            vehicle = str(context.peer())
        else:
            vehicle = next(iter(context.auth_context()["x509_common_name"])).decode()
        with self._lock:
            self._heard_s.pop(vehicle, None)
            self._heard_s[vehicle] = time.monotonic()
            self._forget_silent_vehicles()
        return vehicle

    def _forget_silent_vehicles(self) -> None:
        while self._heard_s and time.monotonic() - self._heard_s[oldest := next(iter(self._heard_s))] > _ACTIVE_S:
            del self._heard_s[oldest]
