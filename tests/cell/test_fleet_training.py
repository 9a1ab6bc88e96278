import subprocess
import sys

import pytest

from tandem.cell.bound import bound
from tandem.cell.fleet_facts import FleetFacts
from tandem.cell.fleet_training import score, train_policy
from tandem.cell.running import run
from tandem.cell.scenario import overloaded
from tandem.cell.simulator import Cell
from tandem.policy.auto import AutoSelector
from tandem.policy.fleet import fleet_selectors
from tandem.policy.fleet_policy import FleetPolicy
from tests.cell.toy import PAPER, TANDEM, workload

TOY = workload()


@pytest.mark.parametrize(("kind", "least_gain"), [("detect", 0.005), ("classify", -0.001)])
def test_one_policy_serves_any_bundle_as_vehicles_join_and_leave(kind, least_gain):
    toy, policy = workload(kind), train_policy(TOY, overloaded(TOY, 6), trials=0)
    settings = overloaded(toy, 6).changed(vehicles=12)

    def come_and_go(cell, at):
        cell.set_present([vehicle < (6 if at < 60 else 12 if at < 200 else 7) for vehicle in range(12)])

    ours, autos = (
        run(Cell(toy, settings, 100), selectors, 260, come_and_go).means(40)["reward"]
        for selectors in (fleet_selectors(toy.ladder, policy, 12, 100), [AutoSelector(toy.ladder)] * 12)
    )
    assert autos + least_gain < ours < bound(Cell(toy, settings, 100), 260, come_and_go, 40)["reward"]


def test_training_mends_a_timid_policy_and_the_score_would_not_ship_that():
    settings = TANDEM.changed(vehicles=6, interval_s=1, link_mbps=120, sharing="even")
    timid = train_policy(TOY, settings, FleetPolicy(edge_gain=3), trials=0)
    trained = train_policy(TOY, settings, timid, trials=4)
    before, after = score(TOY, settings, timid), score(TOY, settings, trained)
    assert not before.may_ship and before.reward < before.auto_reward
    assert trained.edge_gain < timid.edge_gain and after.reward > before.reward
    assert after.auto_reward == before.auto_reward and after.lone_gain == 0


def test_for_the_papers_reward_it_reaches_the_bound_where_vehicles_dont_meet():
    toy, settings = workload("classify"), PAPER.changed(vehicles=4, edge_speed=100, link_mbps=80, deadline_ms=10)
    found = score(toy, settings, train_policy(toy, settings, trials=2))
    assert found.may_ship and found.reward == pytest.approx(bound(Cell(toy, settings, 0), 2)["reward"], abs=0.002)


def test_a_fleets_facts_make_a_cell_with_its_edges_times():
    facts = FleetFacts(vehicles=400, link_mbps=30, edge_workers=4, edge_ms={"jpeg": 5, "large": 60, "gone": 1})
    timed, settings = facts.cell(TOY.manifest, TOY.profile)
    assert (settings.vehicles, settings.edge_workers, settings.link_mbps) == (200, 2, 15)
    works = {name: timed.costs(name, "exit1", settings).edge_work * settings.edge_scale for name in ("video", "large")}
    assert works == pytest.approx({"video": 60, "large": 60})
    assert timed.step_ms(settings) == TOY.step_ms(settings)
    apart = FleetFacts(vehicles=3, link_mbps=5, shares_link=False).cell(TOY.manifest, TOY.profile)
    assert apart[1].link_mbps == 15 and train_policy(*apart, trials=0).idle_mbps == 0


def test_neither_training_nor_choosing_needs_torch():
    code = "import sys, tandem.cell.fleet_training, tandem.policy.choice; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
