import sys
from contextlib import closing

import pytest

from tandem.core.errors import InputError
from tandem.policy.requirements import Requirements
from tandem.vehicle.settings import VehicleSettings
from tests.edge.serving import eventually
from tests.policy.own_selectors import SCRIPTED, Scripted
from tests.policy.toy import toy_bundle
from tests.vehicle.ride import Ride


@pytest.fixture
def settings(tmp_path):
    toy_bundle().save(tmp_path / "bundle")
    return VehicleSettings(bundle=str(tmp_path / "bundle"), state_folder=str(tmp_path))


def test_a_selector_that_raises_costs_no_frame_and_health_says_so(settings, monkeypatch):
    monkeypatch.setattr(Scripted, "script", lambda ladder, _: ladder.exits[0])
    trip = Ride(settings, Requirements(deadline_ms=5000, selector=SCRIPTED))
    with closing(trip.vehicle):
        eventually(lambda: trip.show().strategy.name == "exit1")
        monkeypatch.setattr(Scripted, "script", lambda *_: 1 / 0)
        eventually(lambda: trip.show().strategy.name == "exit3" and "ZeroDivisionError" in trip.vehicle.health().cause)
        health = trip.vehicle.health()
    assert health.state != "ok" and "selector fault: auto stands in" in health.cause
    assert health.answered == health.frames


def test_a_running_vehicle_imports_no_selector(settings, tmp_path, monkeypatch):
    (tmp_path / "latecomer.py").write_text("class Mine:\n    def choose(self, seen): ...")
    monkeypatch.syspath_prepend(tmp_path)
    with closing(Ride(settings, Requirements(selector=SCRIPTED)).vehicle) as vehicle:
        for ask in (vehicle.check_requirements, vehicle.set_requirements):
            with pytest.raises(InputError, match="imports no code"):
                ask(Requirements(selector="latecomer:Mine"))
        for name in ("auto", "tandem", SCRIPTED):
            vehicle.set_requirements(Requirements(selector=name))
    assert "latecomer" not in sys.modules


def test_a_vehicle_with_no_bundle_yet_still_reports_a_missing_selector_at_its_start(tmp_path):
    with pytest.raises(InputError, match="Can't import the selector absent:Mine"):
        Ride(VehicleSettings(state_folder=str(tmp_path)), Requirements(selector="absent:Mine"))
