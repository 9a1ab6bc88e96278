import os
import signal
import subprocess
import sys
import time
from concurrent import futures
from functools import partial

import pytest

from tandem.cloud import dispatch
from tandem.cloud.cluster import RayWorkers, slots
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.lease import Lease, RivalError
from tandem.cloud.workers import LocalWorker, WorkerError
from tandem.core.errors import InputError
from tandem.storage.folder import FolderStore

KILLED_PARENT = """
import os, sys, time, functools, pathlib
from tandem.cloud.lease import Lease
from tandem.cloud.workers import LocalWorker
from tandem.storage.folder import FolderStore
Lease(FolderStore(pathlib.Path(sys.argv[1])), 600).take(time.sleep)
worker = LocalWorker()
worker.submit(os.getpid).result()
worker.submit(functools.partial(exec, "print('busy', flush=True); import time; time.sleep(600)"))
time.sleep(600)
"""


def test_job_that_crashes_its_worker_is_given_up_and_the_others_are_done():
    worker = LocalWorker()
    jobs = {"crash": partial(signal.raise_signal, signal.SIGKILL), "first": os.getpid, "last": os.getpid}
    outcomes = dict(Dispatch(worker, futures.wait, os.getpid, 600).each(jobs, jobs.get))
    asleep = worker.submit(partial(time.sleep, 600))
    worker.close()
    assert isinstance(outcomes["crash"], WorkerError) and "signal 9" in str(outcomes["crash"])
    assert outcomes["first"] == outcomes["last"] != os.getpid() and asleep.done()


def test_worker_that_hangs_is_replaced_and_its_job_given_up(monkeypatch):
    monkeypatch.setattr(dispatch, "TRIES", 1)
    worker = LocalWorker()
    jobs = Dispatch(worker, futures.wait, os.getpid, 600)
    first = jobs.warm_up()
    with pytest.raises(WorkerError, match="no answer"):
        jobs.one(partial(signal.raise_signal, signal.SIGSTOP), seconds=-599.5)
    assert jobs.warm_up() != first
    worker.close()


def test_killed_cloud_leaves_no_worker_and_its_successor_need_not_wait(tmp_path):
    with subprocess.Popen([sys.executable, "-c", KILLED_PARENT, tmp_path], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"busy\n"
        parent.kill()
        assert parent.communicate(timeout=90)[0] == b""  # the worker holds the pipe for as long as it lives
    Lease(FolderStore(tmp_path), 600).take(pytest.fail)


def test_cloud_that_stalled_past_its_lease_finds_out(tmp_path):
    stalled, successor = Lease(FolderStore(tmp_path), 1), Lease(FolderStore(tmp_path), 1)
    stalled.take(pytest.fail)
    successor.take(time.sleep)
    successor.keep()
    with pytest.raises(RivalError, match="took over"):
        stalled.keep()


def test_jobs_ask_for_a_gpu_where_the_cluster_has_any():
    assert slots([{"CPU": 4}, {"CPU": 16, "GPU": 2}, {"CPU": 6, "GPU": 1}]) == (3, {"num_gpus": 1, "num_cpus": 6})
    assert slots([{}, {"CPU": 4}, {"CPU": 9}]) == (3, {"num_cpus": 4})


def test_cluster_beyond_loopback_is_refused_without_tls_before_any_connection(monkeypatch):
    monkeypatch.delenv("RAY_USE_TLS", raising=False)
    monkeypatch.setattr("socket.create_connection", lambda *_: pytest.fail("connected"))
    with pytest.raises(InputError, match="RAY_USE_TLS"):
        RayWorkers("head.invalid:6379")
