"""Scenarios in which the link fails."""

import time

from benchmarks.faults.rig import Rig

_BAD_LINKS = (
    {"loss": 0.02},
    {"loss": 0.15},
    {"delay_ms": 40, "jitter_ms": 30},
    {"delay_ms": 150},
    {"delay_ms": 600, "jitter_ms": 300, "loss": 0.05},
    {"kbps": 50},
)
_UPDATE_BYTES = 5 * 10**6
_THIN_KBPS = 1000


def bad_links(rig: Rig) -> None:
    """Loss, delay, jitter and a trickle."""
    for conditions in _BAD_LINKS:
        suffer(rig, 8, **conditions)


def blackouts(rig: Rig) -> None:
    """One of 30 s, and shorter ones that end at any point of the vehicle's tries."""
    for seconds in (30, *(rig.random.uniform(0.2, 5) for _ in range(9))):
        suffer(rig, seconds, loss=1)


def silent_losses(rig: Rig, rounds: int = 4) -> None:
    """The old connections swallow packets while new ones work, and the vehicle's address changes."""
    for _ in range(rounds):
        time.sleep(rig.random.uniform(0.3, 1.3))
        rig.network.set(swallows=True)
        rig.recovered("the connection began to swallow packets")
        time.sleep(rig.random.uniform(0.3, 1.3))
        rig.network.change_address()
        rig.recovered("the address changed")


def large_download(rig: Rig) -> None:
    """A 5 MB update over a link that is thin, and breaks after every megabyte. Half the breaks end its connection."""
    rig.network.set(kbps=_THIN_KBPS)
    bundle, releases = rig.releases.promote(_UPDATE_BYTES), rig.releases
    for megabytes in range(1, _UPDATE_BYTES // 10**6):
        releases.await_downloaded(megabytes * 10**6)
        rig.network.set(loss=1)
        time.sleep(rig.random.uniform(1, 4))
        rig.network.set(kbps=_THIN_KBPS, swallows=megabytes % 2 == 1)
        rig.recovered("a break in mid-download")
    releases.await_running(bundle)


def suffer(rig: Rig, seconds: float, **conditions: float) -> None:
    """The link is like that for so long, and then good."""
    rig.network.set(**conditions)
    time.sleep(seconds)
    rig.network.set()
    rig.recovered(f"{seconds:.1f} s of {conditions}")
