"""The cell against the real frame path, which runs on a virtual clock."""

import numpy as np
import pytest

from tandem.cell.running import run
from tandem.cell.settings import REAL
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.policy.choice import selector_for
from tests.policy.toy import ladder_of, toy_bundle, toy_detector
from tests.vehicle.world import World


@pytest.mark.parametrize("bundle_of", [toy_bundle, toy_detector])
@pytest.mark.parametrize(
    ("strategy", "rtt_ms", "mbps", "slowdown"),
    [
        ("jpeg", 20, 4, 1),
        ("jpeg", 150, 4, 1),
        ("jpeg", 20, 0.9, 1),
        ("exit2", 20, 4, 9),
        ("", 20, 4, 1),
        ("", 20, 1.2, 1),
        ("", 20, 0.8, 1),
    ],
)
def test_a_simulated_vehicle_does_what_the_frame_path_does(bundle_of, strategy, rtt_ms, mbps, slowdown):
    bundle, requirements = bundle_of(), {"strategy": strategy, "max_exit": "exit2", "deadline_ms": 100}
    world = World(bundle=bundle, **requirements) if bundle_of is toy_detector else World(**requirements)
    world.rtt_ms, world.rate_bps, world.slowdown = rtt_ms, mbps * 1e6, slowdown
    world.drive(4)
    outcomes = world.drive(8)

    edge_ms = {f"decode:{codec}": 2 for codec in bundle.manifest.codecs}
    profile = bundle.profile.model_copy(update={"frames": 1, "step_ms": bundle.profile.step_ms | edge_ms})
    workload = Workload(bundle.manifest, profile)
    settings = REAL.changed(
        vehicles=1, tasks_per_s=15, interval_s=0, rtt_ms=rtt_ms, link_mbps=mbps, vehicle_speed=1 / slowdown
    )
    settings = settings.changed(edge_speed=workload.costs("split2", "exit1", settings).edge_work / 2)
    found = run(Cell(workload, settings, 0), [selector_for(ladder_of(bundle, **requirements))], 180).means(60)

    real = {
        "sent": sum(each.bytes_sent > 0 for each in outcomes) / 120,
        "from_edge": sum(each.answered_by == "edge" for each in outcomes) / 120,
        "dropped": 1 - sum(each.age_ms <= 100 for each in outcomes) / 120,
    }
    assert {name: found[name] for name in real} == pytest.approx(real, abs=0.05)
    if slowdown == 1:
        assert found["latency_ms"] == pytest.approx(np.mean([each.age_ms for each in outcomes]), rel=0.1)
