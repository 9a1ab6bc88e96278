"""The scenarios in their order, and what is checked after each."""

import re
import time
from collections.abc import Callable, Iterable

from benchmarks.faults import kills, link_faults, machine_faults, trust_faults
from benchmarks.faults.journal import StuckError, until
from benchmarks.faults.rig import VEHICLE_NODES, Rig
from benchmarks.faults.sabotage import sabotage

_DEATH = re.compile(r"The node (\w+) (?:was ended|ended with)")


def start_order(rig: Rig) -> None:
    """The vehicle starts before its edge."""
    rig.launch("vehicle")
    rig.await_working(*VEHICLE_NODES)
    rig.launch("edge")
    rig.await_working("edge_bridge")
    rig.recovered("the edge's first start")


def short(rig: Rig) -> None:
    """A little of most kinds."""
    link_faults.suffer(rig, 1.5, loss=0.1, delay_ms=30, jitter_ms=30)
    link_faults.suffer(rig, 2, loss=1)
    kills.await_upload(rig)
    kills.kill_now(rig, "cloud_bridge")
    link_faults.silent_losses(rig, 1)
    bundle = rig.releases.promote(400_000)
    until("the download has begun", rig.releases.downloaded_bytes)
    kills.kill_now(rig, "cloud_bridge")
    kills.kill(rig, "edge_bridge", "split_inference", "uplink_compression")
    rig.releases.await_running(bundle)


_FULL = (
    *(link_faults.bad_links, link_faults.blackouts, link_faults.silent_losses, link_faults.large_download),
    *(kills.restarts, kills.random_kills, kills.mid_upload, kills.mid_update, kills.mid_training),
    *(machine_faults.full_disk, machine_faults.failing_store, machine_faults.stepped_clocks),
    *(trust_faults.bad_releases, trust_faults.expired_certificate, trust_faults.revoked_certificate),
)
FULL = [each.__name__ for each in _FULL]
SCENARIOS: dict[str, Callable[[Rig], None]] = {each.__name__: each for each in (*_FULL, short, sabotage)}


def play(rig: Rig, names: Iterable[str], say: Callable[[str], object]) -> None:
    """Runs them on one fleet, so that each meets what the others left."""
    scenarios = [start_order, *(SCENARIOS[each] for each in names)]
    for scenario in scenarios:
        name = scenario.__name__
        say(f"{time.strftime('%H:%M:%S')} {name}")
        rig.journal.note("scenario", name=name)
        logged = {path: path.stat().st_size for path in rig.out.glob("*.log")}
        started_s = time.monotonic()
        try:
            scenario(rig)
            rig.network.set()
            if scenario is not trust_faults.revoked_certificate:
                rig.check_edge_in_use()
            if scenario is scenarios[-1]:
                rig.segments.drain()
            rig.segments.check()
            rig.releases.check()
        except StuckError as error:
            rig.journal.note("fault", check="stuck", text=str(error))
            rig.network.set()
            rig.stop("cloud")
        said = b"".join(path.read_bytes()[logged.get(path, 0) :] for path in rig.out.glob("*.log"))
        _check_deaths(rig, said.decode(errors="replace"), started_s)
    rig.stop("vehicle")


def _check_deaths(rig: Rig, log: str, since_s: float) -> None:
    """No node dies but those that were killed, and none shows a traceback."""
    killed, dead = [each.process for each in rig.journal["ended"] if each.at_s > since_s], _DEATH.findall(log)
    for node in sorted({each for each in dead if dead.count(each) > killed.count(each)}):
        rig.journal.note("fault", check="crash", text=f"{node} died by itself")
    if "Traceback" in log:
        rig.journal.note("fault", check="crash", text="a log has a traceback")
