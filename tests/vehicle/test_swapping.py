import gc
import weakref

import pytest

from tandem.core.errors import InputError
from tandem.policy.requirements import Requirements
from tandem.replay.shaper import free_port
from tandem.storage.opening import open_store
from tandem.updates.status import read_statuses
from tandem.vehicle.budget import DataBudget
from tandem.vehicle.settings import VehicleSettings
from tests.edge.serving import eventually
from tests.policy.toy import toy_bundle
from tests.vehicle.releases import Releases, goes_wrong_here
from tests.vehicle.ride import Ride


@pytest.fixture
def releases(tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.vehicle.swapping._POLL_S", 0.02)
    toy_bundle().save(tmp_path / "first")
    return Releases(tmp_path)


@pytest.fixture
def ride(releases, tmp_path):
    rides = []

    def start(bundle=tmp_path / "first", **requirements):
        if rides:
            rides[-1].vehicle.close()
        folders = {"bundle": bundle, "credentials": releases.cart, "state_folder": releases.state}
        settings = VehicleSettings(store=releases.url, blind_after_ms=1e6, **{k: str(v) for k, v in folders.items()})
        rides.append(Ride(settings, Requirements(deadline_ms=5000, **requirements)))
        return rides[-1]

    yield start
    rides[-1].vehicle.close()


def runs(trip, bundle_id):
    eventually(lambda: trip.show().bundle_id == bundle_id)
    return trip.outcomes[-1]


def without_exit2():
    bundle = toy_bundle(gain=3)
    return bundle.changed(strategies=[each for each in bundle.manifest.strategies if each.exit != "exit2"])


def test_each_release_takes_over_with_no_frame_lost_and_the_old_model_is_freed(releases, ride):
    trip, models = ride(), []
    first = trip.show()
    gc.disable()  # a cycle would hold a model's memory for as long as Python's own heap is quiet
    try:
        for gain in (2, 3, 4):
            models.append(weakref.ref(trip.vehicle._loader.own.model))
            assert runs(trip, releases.install(toy_bundle(gain=gain))).answer.score < first.answer.score
        eventually(lambda: not any(each() for each in models))
    finally:
        gc.enable()
    releases.publisher.rollback()
    releases.follower.poll()
    runs(trip, toy_bundle(gain=3).id)


def test_offloading_leaves_some_of_the_budget_for_releases(releases, tmp_path):
    folders = {"bundle": tmp_path / "first", "credentials": releases.cart, "state_folder": releases.state}
    values = {"store": releases.url, "edge": f"127.0.0.1:{free_port()}", **{k: str(v) for k, v in folders.items()}}
    whole = DataBudget(releases.state / "data-budget.json", 10**10)
    whole.spend(96 * 10**8)
    whole.save()
    trip = Ride(VehicleSettings(**values), Requirements(deadline_ms=5000, strategy="split1"))
    try:
        assert trip.show().fallback == "budget"
    finally:
        trip.vehicle.close()
    whole.save()
    assert whole.left_bytes == 4 * 10**8


def test_a_bundle_that_fails_on_the_known_frame_is_refused_and_reported(releases, ride, monkeypatch, caplog):
    trip, broken = ride(), toy_bundle(gain=2)
    releases.promote(broken)
    goes_wrong_here(monkeypatch, broken.id)

    def is_reported():
        releases.follower.poll()
        return broken.id in read_statuses(open_store(releases.url))["cart"].status.refused

    eventually(is_reported)
    assert trip.show().bundle_id == toy_bundle().id
    assert "known frame" in trip.vehicle.health().refused_release and caplog.text.count("Refused the release") == 1
    runs(trip, releases.install(toy_bundle(gain=3)))
    eventually(lambda: not trip.vehicle.health().refused_release)


def test_after_a_restart_the_newest_release_that_works_wins_over_the_argument(releases, ride, monkeypatch):
    trip = ride()
    older, newer = (runs(trip, releases.install(toy_bundle(gain=gain))).bundle_id for gain in (2, 3))
    assert ride(bundle="/no/such/bundle").vehicle.health().bundle_id == newer
    goes_wrong_here(monkeypatch, newer)
    assert ride().vehicle.health().bundle_id == older
    goes_wrong_here(monkeypatch, older)
    assert ride().vehicle.health().bundle_id == toy_bundle().id


@pytest.mark.parametrize(("name", "instead"), [("strategy", "exit3"), ("max_exit", "exit1")])
def test_a_release_that_lacks_what_is_required_runs_loudly_until_one_has_it(releases, ride, name, instead):
    trip = ride(**{name: "exit2"})
    assert runs(trip, releases.install(without_exit2())).strategy.name == instead
    health = trip.vehicle.health()
    assert health.state == "degraded" and "requirements unmet" in health.cause and "exit2" in health.cause
    trip.vehicle.set_requirements(Requirements(deadline_ms=4000, **{name: "exit2"}))
    with pytest.raises(InputError, match="exit9"):
        trip.vehicle.set_requirements(Requirements(**{name: "exit9"}))
    assert runs(trip, releases.install(toy_bundle(gain=2))).strategy.name == "exit2"
    assert "unmet" not in trip.vehicle.health().cause


def test_requirements_set_before_there_is_a_model_apply_once_there_is(releases, ride):
    trip = ride(bundle="")
    trip.vehicle.set_requirements(Requirements(strategy="exit1"))
    assert trip.vehicle.health().state == "blind"
    bundle_id = releases.install(toy_bundle())
    eventually(lambda: trip.vehicle.health().bundle_id == bundle_id)
    assert trip.show().strategy.name == "exit1"


def test_a_revoked_bundle_that_runs_on_is_degraded_until_another_comes(releases, ride):
    trip = ride()
    releases.publisher.revoke_bundle(releases.install(toy_bundle()))
    releases.follower.poll()
    eventually(lambda: "bundle revoked" in trip.vehicle.health().cause)
    trip = ride()
    trip.show()
    assert trip.vehicle.health().state == "degraded" and "bundle revoked" in trip.vehicle.health().cause
    runs(trip, releases.install(toy_bundle(gain=2)))
    assert "revoked" not in trip.vehicle.health().cause
