"""Workers on a Ray cluster. Only this file imports Ray."""

import contextlib
import logging
import os
import socket
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from tandem.cloud.workers import WorkerError, attempt
from tandem.core.errors import InputError
from tandem.link.address import Address

_T = TypeVar("_T")
# Ray reads these when it is imported. Without the second, it finds its own address by a route to a public DNS server;
# a driver takes that of its machine's node anyway.
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_CONNECT_S = 10


class RayWorkers:
    """A job gets one GPU if the cluster has any, and else a whole node, as large as the smallest."""

    def __init__(self, address: str) -> None:
        head = Address.parse(address, "ray")
        _check_encrypted(head)
        try:
            socket.create_connection((str(head.host), head.port), _CONNECT_S).close()  # Ray would try for minutes
            os.environ.update(_QUIET)
            import ray

            ray.init(str(head), logging_level=logging.ERROR)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Can't join the Ray cluster at {head}: {error}. Run `ray start` on its head, and on this machine."
            ) from error
        self._ray = ray
        # By default a worker with a GPU ends after each job, and would load the oracle for each.
        self._attempt = ray.remote(max_calls=0, max_retries=0)(attempt)
        self._tasks: dict[Future[Any], Any] = {}

    def count(self) -> int:
        """The GPUs, or else the nodes that have CPUs."""
        return self._slots()[0]

    def submit(self, job: Callable[[], _T]) -> "Future[_T | Exception]":
        """Queues a job. It waits while no node can take it."""
        outcome: Future[_T | Exception] = Future()

        def settle(done: "Future[Any]") -> None:
            del self._tasks[outcome]
            error = done.exception()
            outcome.set_result(WorkerError(f"Ray lost the job ({type(error).__name__})") if error else done.result())

        task = self._tasks[outcome] = self._attempt.options(**self._slots()[1]).remote(job)
        task.future().add_done_callback(settle)
        return outcome

    def abandon(self, job: "Future[Any]") -> None:
        """Takes the job off the queue, or has its worker exit."""
        if (task := self._tasks.get(job)) is not None:
            self._ray.cancel(task, force=True)

    def close(self) -> None:
        """Leaves the cluster, which ends this driver's jobs."""
        with contextlib.suppress(RuntimeError):
            self._ray.shutdown()

    def _slots(self) -> tuple[int, dict[str, int]]:
        nodes = [each for each in self._ray.nodes() if each["Alive"]]
        for each in nodes:
            host = each["NodeManagerAddress"]
            _check_encrypted(Address.parse(f"[{host}]:0" if ":" in host else f"{host}:0", "A Ray node's address"))
        return slots([each["Resources"] for each in nodes])


def slots(nodes: list[dict[str, float]]) -> tuple[int, dict[str, int]]:
    """How many jobs those nodes' resources can run at once, and what each job asks for."""
    if with_gpus := [each for each in nodes if each.get("GPU", 0) >= 1]:
        cpus = min(int(each.get("CPU", 0) // each["GPU"]) for each in with_gpus)
        return sum(int(each["GPU"]) for each in with_gpus), {"num_gpus": 1, "num_cpus": cpus}
    counts = [int(each["CPU"]) for each in nodes if each.get("CPU", 0) >= 1] or [1]
    return sum(each // min(counts) for each in counts), {"num_cpus": min(counts)}


def _check_encrypted(node: Address) -> None:
    if not node.is_loopback and os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
        raise InputError(
            f"The Ray node {node.host} is beyond loopback, and Ray isn't set to use TLS. "
            "Set RAY_USE_TLS=1 and Ray's certificate variables, here and on every node."
        )
