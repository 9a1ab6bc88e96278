"""The gRPC server that vehicles call."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from tandem.core.errors import InputError
from tandem.edge.batching import Batcher
from tandem.edge.desk import Desk, EdgeStats
from tandem.edge.pretrained import PretrainedModel
from tandem.edge.rollout import Rollout
from tandem.edge.settings import EdgeSettings
from tandem.edge.tails import Tails, open_bundles
from tandem.edge.waiting import FairQueue
from tandem.edge.worker import work
from tandem.link import wire
from tandem.link.address import Address
from tandem.link.credentials import credentials_for
from tandem.training.settings import DEFAULT_ORACLE

_SPARE_CALLS = 128  # beside the queued ones: probes, and requests whose bytes are still arriving
_STOP_GRACE_S = 1.0
_STOP_PATIENCE_S = 3.0  # for a store that hangs
_FIRST_POLL_S = 10.0
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server on the port would silently take half the vehicles
    ("grpc.max_receive_message_length", wire.MAX_REQUEST_BYTES),
    ("grpc.max_concurrent_streams", 16),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 10_000),  # frees the connections that vehicles have left behind
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.max_connection_idle_ms", 30_000),
    ("grpc.server_handshake_timeout_ms", 30_000),
]


class EdgeServer:
    """Finishes split and JPEG requests for many vehicles. It can be started once."""

    def __init__(self, settings: EdgeSettings) -> None:
        """Checks the settings, and warms the bundles up; TandemError if any is bad."""
        self._settings = settings
        self._address = Address.parse(settings.listen, "listen")
        self._credentials = credentials_for(self._address, settings.credentials, "edge")
        self._pretrained = _pretrained_for(settings)
        if settings.store and not settings.credentials:
            raise InputError("Releases can't be checked without credentials. Name the fleet's folder `edge`.")
        if not (settings.bundle or settings.store or self._pretrained):
            raise InputError("The edge has nothing to serve. Set bundle, store or pretrained.")
        self._tails = Tails(
            open_bundles(settings.bundle) if settings.bundle else [], settings.workers, settings.threads
        )
        self._rollout = Rollout(settings, self._tails.serve) if settings.credentials else None
        self._queue = FairQueue(settings.queue_limit)
        self._batcher = Batcher(settings.queue_limit)
        self._desk = Desk(self._tails, self._queue, self._batcher, self._pretrained, self._rollout)
        self._closed = threading.Event()
        self._server: grpc.Server | None = None
        self._threads: list[threading.Thread] = []
        self.port = self._address.port  # where that is 0, `start` sets the one that the system chose

    @property
    def bundle_ids(self) -> tuple[str, ...]:
        """The bundles that it serves now."""
        return self._tails.bundle_ids

    def start(self) -> None:
        """Returns once vehicles can call; InputError if the address can't be had. The pretrained model comes later."""
        queues = 3 if self._pretrained else 2
        calls = queues * self._settings.queue_limit + self._settings.workers + _SPARE_CALLS
        methods = {
            wire.FINISH: grpc.unary_unary_rpc_method_handler(self._desk.finish),
            wire.PROBE: grpc.unary_unary_rpc_method_handler(self._desk.probe),
        }
        server = grpc.server(
            ThreadPoolExecutor(calls, "tandem-call"),
            [grpc.method_handlers_generic_handler(wire.SERVICE, methods)],
            options=_OPTIONS,
            maximum_concurrent_rpcs=calls,
        )
        self.port = self._bind(server)
        self._threads = [_run(partial(work, self._queue, self._tails, each)) for each in range(self._settings.workers)]
        self._threads.append(_run(self._batcher.serve))
        if self._pretrained is not None:
            self._threads.append(_run(self._pretrained.serve))
        if self._rollout is not None:
            self._threads.append(_run(partial(self._rollout.watch_revocations, self._closed)))
            self._threads.append(_run(partial(self._rollout.follow, self._closed)))
            self._rollout.has_polled.wait(_FIRST_POLL_S)  # a vehicle may have been revoked while the edge was down
        server.start()
        self._server = server

    def stop(self) -> None:
        """Gives the calls in progress a second to end, and frees the port."""
        server, self._server = self._server, None
        if server is not None:
            server.stop(_STOP_GRACE_S).wait()
            self._closed.set()
            self._queue.close()
            self._batcher.close()
            if self._pretrained is not None:
                self._pretrained.close()
            for thread in self._threads:
                thread.join(_STOP_PATIENCE_S)

    def stats(self) -> EdgeStats:
        """The counts and the load."""
        return self._desk.stats()

    def describe(self) -> str:
        """What it serves now, and to whom; InputError if its only model has failed to load."""
        models = list(self.bundle_ids)
        if (model := self._pretrained) is not None:
            if model.has_failed_to_load and not (self._settings.bundle or self._settings.store):
                raise InputError(f"The edge has nothing to serve, since {model.name} can't be loaded. {model.fault}")
            models.append(f"{model.name} ({model.state.partition(':')[0]})")
        whom = "enrolled vehicles, over mutual TLS" if self._credentials else "this machine only"
        return f"Serving {', '.join(models) or 'no bundle yet'} on port {self.port} to {whom}."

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


def _pretrained_for(settings: EdgeSettings) -> PretrainedModel | None:
    name = settings.pretrained or ("none" if settings.bundle else DEFAULT_ORACLE)
    spare_cores = len(os.sched_getaffinity(0)) - settings.workers * settings.threads
    return None if name == "none" else PretrainedModel(name, max(settings.threads, spare_cores), settings.queue_limit)


def _run(job: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=job, name="tandem-edge", daemon=True)
    thread.start()
    return thread
