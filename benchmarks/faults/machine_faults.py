"""Scenarios in which a disk, the store or a clock fails."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.faults.journal import until
from benchmarks.faults.kills import await_upload, kill
from benchmarks.faults.link_faults import suffer
from benchmarks.faults.rig import VEHICLE_NODES, Rig


def full_disk(rig: Rig) -> None:
    """The vehicle's disk is full while a release comes and its nodes are restarted."""
    rig.segments.drain()
    with _filled(rig.disk):
        bundle = rig.releases.promote(500_000)
        await_status(rig, "uplink_compression", "full")
        await_status(rig, "cloud_bridge", "No space left")
        given_up = int(await_status(rig, "uplink_compression", "")["dropped_segments"])
        kill(rig, "split_inference", "cloud_bridge", "uplink_compression")
        time.sleep(3)
        given_up += int(await_status(rig, "uplink_compression", "")["dropped_segments"])
    rig.releases.await_running(bundle)
    rig.segments.check(min(given_up, 1))  # the one that waited may make way for a better one, as the spool says


def failing_store(rig: Rig) -> None:
    """It answers 503, its disk is full, and it stalls in mid-upload for longer than a call waits."""
    with rig.bucket.failing():
        await_status(rig, "cloud_bridge", "503")
        kill(rig, "edge_bridge")
    with _filled(rig.bucket.disk):
        await_status(rig, "cloud_bridge", "StorageFull")
    await_upload(rig)
    rig.bucket.process.send_signal(signal.SIGSTOP)
    try:
        kill(rig, "edge_bridge")
        time.sleep(25)
    finally:
        rig.bucket.process.send_signal(signal.SIGCONT)
    _works_with_the_store(rig)


def stepped_clocks(rig: Rig) -> None:
    """The wall clocks of the vehicle's and the edge's processes jump by minutes and by hours, both ways."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).with_name("stepped")), os.environ.get("PYTHONPATH")]))
    clocks = {name: rig.folder / f"{name}.clock" for name in ("vehicle", "edge")}
    for name, clock in clocks.items():
        clock.write_text("+0")
        rig.stop(name)
        rig.launch(name, TANDEM_FAULTS_CLOCK=str(clock), PYTHONPATH=path)
    try:
        rig.await_working(*VEHICLE_NODES, "edge_bridge")
        for name, offsets_s in (("vehicle", (300, 0, -300, 7200, -7200, 0)), ("edge", (7200, -7200, 0))):
            for offset_s in offsets_s:
                (staged := rig.folder / "clock").write_text(f"{offset_s:+}")
                staged.replace(clocks[name])
                rig.journal.note("clock", machine=name, offset_s=offset_s)
                if name == "vehicle":
                    until("a segment has the new date", partial(_is_dated, rig, offset_s))
                suffer(rig, 1.5, loss=1)
        _works_with_the_store(rig)
    finally:
        for name in clocks:
            rig.stop(name)
            rig.launch(name)
        rig.await_working(*VEHICLE_NODES, "edge_bridge")


def await_status(rig: Rig, node: str, words: str) -> dict[str, str]:
    """Waits until the node's line on `/diagnostics` has those words. Returns its values."""
    what = f"{node} says {words!r}"
    return rig.journal.expect(what, "status", lambda it: it.node == node and words in it.message).values


def _works_with_the_store(rig: Rig) -> None:
    rig.segments.drain()
    rig.releases.await_running(rig.releases.promote(1000))


def _is_dated(rig: Rig, offset_s: float) -> bool:
    return abs(rig.segments.newest_s - time.time() - offset_s) < 60


@contextmanager
def _filled(disk: Path) -> Iterator[None]:
    try:
        with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(1 << 20))
        yield
    finally:
        (disk / "ballast").unlink()
