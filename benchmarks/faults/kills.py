"""Scenarios in which processes get SIGKILL. A kill's phase is read from what it left behind."""

import os
import signal
import time
from contextlib import suppress

from benchmarks.faults.journal import until
from benchmarks.faults.rig import VEHICLE_NODES, Rig
from benchmarks.sandbox import children
from tandem.cloud.status import read_status

_TRAINING_S = 600


def kill(rig: Rig, *nodes: str) -> None:
    """Kills each, at a moment drawn by chance, and waits until all work again."""
    for node in nodes:
        time.sleep(rig.random.uniform(0, 0.4))
        kill_now(rig, node)
    rig.await_working(*nodes)
    if nodes == ("edge_bridge",):
        rig.recovered("the edge's restart")
    rig.releases.check()


def kill_now(rig: Rig, node: str) -> None:
    """Kills it, and notes in which phase."""
    rig.kill(node)
    rig.journal.note("kill", process=node, phase=_phase(rig, node))


def restarts(rig: Rig) -> None:
    """Each side is killed 20 times."""
    for _ in range(20):
        kill(rig, "edge_bridge")
        kill(rig, "split_inference")
        rig.recovered("the inference node's restart")


def random_kills(rig: Rig) -> None:
    """The vehicle's other processes, several at a time, and some while they are starting."""
    others = [each for each in VEHICLE_NODES if each != "split_inference"]
    for number in range(26):
        nodes = rig.random.sample(others, rig.random.randint(3, 4))
        if number % 4 == 0:
            kill_now(rig, starting := rig.random.choice([*nodes, "split_inference"]))
            until(f"{starting} is started again", lambda starting=starting: rig.pid(starting))
            nodes = [starting, *(each for each in nodes if each != starting)]
        kill(rig, *nodes)
    for _ in range(6):
        recorder = rig.pid("uplink_compression")
        encoders = until("a segment is encoded", lambda recorder=recorder: children(recorder), every_s=0.01)
        with suppress(ProcessLookupError):
            os.kill(min(encoders), signal.SIGKILL)
            rig.journal.note("kill", process="ffmpeg", phase="other")
        time.sleep(0.5)


def mid_upload(rig: Rig) -> None:
    """The cloud bridge, the store and the whole vehicle, while a segment is on the wire."""
    for _ in range(20):
        await_upload(rig)
        kill_now(rig, "cloud_bridge")
        rig.await_working("cloud_bridge")
    for _ in range(6):
        await_upload(rig)
        phase = _phase(rig, "store")
        rig.bucket.kill()
        rig.journal.note("kill", process="store", phase=phase)
        rig.bucket.start()
    for _ in range(3):
        await_upload(rig)
        power_cut(rig)
        rig.recovered("the vehicle's restart")


def mid_update(rig: Rig) -> None:
    """The edge as a release comes, the bridge while it downloads, the inference node while it loads, and all."""
    releases = rig.releases
    for number in range(6):
        bundle = releases.promote(1_500_000)
        time.sleep(rig.random.uniform(0, 1))  # within which the edge looks for releases
        kill_now(rig, "edge_bridge")
        for mark_bytes in sorted(rig.random.randrange(1, 1_200_000) for _ in range(3)):
            releases.await_downloaded(mark_bytes)
            kill_now(rig, "cloud_bridge")
        if number % 3 == 0:
            power_cut(rig)
        until("the release loads", lambda its=bundle: releases.is_loading() or releases.runs(its), every_s=0.02)
        time.sleep(rig.random.uniform(0, 0.2))
        if number % 3 == 1:
            power_cut(rig)
        else:
            kill_now(rig, "split_inference")
            rig.await_working("split_inference", "cloud_bridge")
        releases.await_running(bundle)
        rig.await_working("edge_bridge")


def mid_training(rig: Rig) -> None:
    """The cloud's node and its worker. The window that they were at must end, with nothing set aside."""

    def activity() -> str:
        status = read_status(rig.bucket.store)
        return status.activity if status and status.updated_s > since_s else ""

    since_s = time.time()
    rig.launch("cloud")
    for number in range(8):
        until("the cloud trains", lambda: activity().startswith("training"), _TRAINING_S, 0.3)
        time.sleep(rig.random.uniform(0.2, 2))
        phase = "training" if activity().startswith("training") else "other"
        if number % 2:
            os.kill(min(children(rig.pid("oracle_retraining"))), signal.SIGKILL)
        else:
            rig.kill("oracle_retraining")
        rig.journal.note("kill", process="cloud's worker" if number % 2 else "oracle_retraining", phase=phase)
        since_s = time.time()
    until("a window ends", lambda: read_status(rig.bucket.store).windows, _TRAINING_S, 0.5)
    rig.stop("cloud")
    status = read_status(rig.bucket.store)
    if status.set_aside or status.windows[0].number != 1 or not status.windows[0].bundle:
        rig.journal.note("fault", check="lost", text=f"the cloud didn't finish its window: {status.describe()}")


def power_cut(rig: Rig) -> None:
    """Kills all of the vehicle, and launches it again."""
    phase = next((its for each in VEHICLE_NODES if (its := _phase(rig, each)) != "other"), "other")
    rig.cut_power()
    rig.journal.note("kill", process="whole vehicle", phase=phase)
    rig.launch("vehicle")
    rig.await_working(*VEHICLE_NODES)
    rig.releases.check()


def await_upload(rig: Rig) -> None:
    """Returns while a segment is on the wire."""
    rig.journal.expect("a segment is uploaded", "upload", lambda it: it.is_under_way)
    time.sleep(rig.random.uniform(0, 0.04))


def _phase(rig: Rig, process: str) -> str:
    if process == "split_inference" and rig.releases.is_loading():
        return "update"
    if process == "cloud_bridge" and rig.releases.downloaded_bytes():
        return "update"
    is_uploading = any(each.is_under_way and each.at_s > time.monotonic() - 2 for each in rig.journal["upload"][-1:])
    return "upload" if is_uploading and process in ("cloud_bridge", "store") else "other"
