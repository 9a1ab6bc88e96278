import threading
import time

import pytest

from tandem.cell.fleet_facts import FleetFacts
from tandem.cell.fleet_training import Score
from tandem.core.errors import TandemError
from tandem.edge import policy_process
from tandem.edge.coach import Coach
from tandem.edge.policy_process import Order, Verdict, judge, train_aside
from tandem.edge.settings import EdgeSettings
from tandem.edge.survey import Survey
from tandem.policy.fleet_policy import FleetPolicy
from tests.policy.toy import toy_bundle
from tests.updates.fleets import Fleet

BUNDLE, DAY_S = toy_bundle(), 86400


class Edge:
    """A coach whose fleet, clock and training results are the test's."""

    def __init__(self, fleet, name, vehicles):
        self.facts, self.bundle = {"vehicles": vehicles, "link_mbps": 1.0}, BUNDLE
        self.orders, self.action, self.later_s, self.meanwhile = [], "ship", 0, lambda: None
        folders = {"credentials": str(fleet.folder / "edge"), "state_folder": str(fleet.home / name)}
        settings = EdgeSettings(store=fleet.store.url, **folders)
        self.coach = Coach(settings, self._survey, self._train, lambda: time.time() + self.later_s)

    def _survey(self):
        return Survey(self.bundle, 1, FleetFacts(**self.facts)) if self.facts["vehicles"] else "nobody is there"

    def _train(self, order, closed):
        self.orders.append(order)
        self.meanwhile()
        policy = FleetPolicy(edge_gain=order.facts.vehicles)
        return Verdict(action=self.action, policy=policy, reward=0.6, auto_reward=0.5)

    def look(self, times=12):
        for _ in range(times):
            self.coach.look(threading.Event())
        return len(self.orders)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def stored(fleet):
    policy = fleet.edge_signer("reader").current()
    return policy and (policy.number, policy.content and FleetPolicy.decode(policy.content.encode()).edge_gain)


def test_it_trains_once_the_fleet_has_settled_and_again_only_when_that_has_changed(fleet):
    edge = Edge(fleet, "a", 10)
    assert (edge.look(1), edge.look(1), stored(fleet)) == (0, 1, (1, 10))
    edge.facts |= {"vehicles": 20}
    assert (edge.look(5), edge.look(), stored(fleet)) == (1, 2, (2, 20))  # it rests first
    assert edge.orders[1].last == FleetPolicy(edge_gain=10)
    edge.facts |= {"vehicles": 22, "link_mbps": 1.3}
    assert edge.look() == 2
    edge.facts |= {"link_mbps": 0.5}
    edge.action = "keep"
    assert (edge.look(), stored(fleet)) == (3, (2, 20))
    edge.bundle, edge.action = toy_bundle(gain=4), "withdraw"
    assert (edge.look(), stored(fleet)) == (4, (3, ""))


def test_the_edge_with_plainly_more_vehicles_keeps_the_policy_until_it_falls_idle(fleet):
    small, alike, large = Edge(fleet, "a", 10), Edge(fleet, "b", 11), Edge(fleet, "c", 20)
    assert [each.look() for each in (small, alike, large, small, alike, large)] == [1, 0, 1, 1, 0, 1]
    assert stored(fleet) == (2, 20) and "another edge" in small.coach.state
    large.later_s, small.later_s = 2 * DAY_S, 4 * DAY_S
    assert (large.look(), small.look(), stored(fleet)) == (1, 1, (2, 20))
    small.later_s = 6 * DAY_S
    assert (small.look(), stored(fleet)) == (2, (3, 10))


def test_of_two_edges_that_train_at_once_the_later_signs_nothing(fleet):
    first, second = Edge(fleet, "a", 10), Edge(fleet, "b", 11)
    second.meanwhile = first.look
    assert (second.look(), stored(fleet)) == (1, (1, 10))


def test_an_edge_with_no_key_complains_only_when_a_policy_is_wanted_and_takes_one_while_it_runs(fleet):
    key = fleet.folder / "edge/policy-key.pem"
    aside, edge = key.rename(fleet.home / "aside"), Edge(fleet, "a", 0)
    assert (edge.look(), edge.coach.fault) == (0, "")
    edge.facts["vehicles"] = 3
    assert edge.look() == 0 and "tandem fleet init" in edge.coach.fault
    aside.rename(key)
    assert (edge.look(), edge.coach.fault, stored(fleet)) == (1, "", (1, 3))


@pytest.mark.parametrize(
    ("new", "last", "action"),
    [
        (0.6, None, "ship"),
        (0.6, 0.55, "ship"),
        (0.5, None, "keep"),
        (0.4, None, "keep"),
        (0.6, 0.6, "keep"),
        (0.6, 0.7, "keep"),
        (0.5, 0.4, "withdraw"),
    ],
)
def test_only_what_beats_auto_and_the_last_policy_is_shipped(new, last, action):
    def scored(reward):
        return Score(reward, 0.5, reward - 0.5, 0.0)

    assert judge(FleetPolicy(), scored(new), last and scored(last)).action == action


def test_a_training_process_that_dies_is_a_fault_and_one_that_hangs_ends_with_the_server(monkeypatch):
    order = Order(manifest=BUNDLE.manifest, profile=BUNDLE.profile, exits=1, facts=FleetFacts(vehicles=3), last=None)
    monkeypatch.setattr(policy_process, "_COMMAND", ("false",))
    with pytest.raises(TandemError, match="no result"):
        train_aside(order, closed := threading.Event())
    monkeypatch.setattr(policy_process, "_COMMAND", ("sleep", "600"))
    closed.set()
    assert train_aside(order, closed) is None
