"""Where a study's jobs run. Each takes one core."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from tandem.cloud.cluster import RayWorkers
from tandem.cloud.workers import LocalWorker, Workers

_MOST_BY_DEFAULT = 8  # a process that trains takes about 1 GB


class _RayCores(RayWorkers):
    """The cloud's jobs take a GPU or a whole node each."""

    def _slots(self) -> tuple[int, dict[str, int]]:
        super()._slots()  # refuses a node that is reached without TLS
        return max(int(self._ray.cluster_resources().get("CPU", 0)), 1), {"num_cpus": 1}


@contextmanager
def open_cores(processes: int, ray_address: str) -> Iterator[list[Workers]]:
    """Workers, each once for every job that it should run at a time. With 0 processes, the cores decide."""
    with ExitStack() as stack:
        if ray_address:
            cluster = stack.enter_context(closing(_RayCores(ray_address)))
            yield [cluster] * (processes or cluster.count())
        else:
            os.environ["OMP_NUM_THREADS"] = "1"  # for the children; Ray does the same for a job of one core
            count = processes or min(len(os.sched_getaffinity(0)), _MOST_BY_DEFAULT)
            yield [stack.enter_context(closing(LocalWorker())) for _ in range(count)]
