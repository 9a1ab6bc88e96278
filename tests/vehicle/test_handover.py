import time
from contextlib import closing

import pytest

from tandem.core.frame import Frame
from tandem.link import wire
from tandem.link.client import GrpcTransport
from tandem.link.report import read_probe
from tandem.policy.requirements import Requirements
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.settings import VehicleSettings
from tests.edge.serving import eventually, serving
from tests.policy.toy import picture, toy_bundle
from tests.updates.fleets import Fleet, policy_record

TANDEM = Requirements(selector="tandem", max_exit="exit1", deadline_ms=5000)


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    monkeypatch.setenv("TANDEM_RUNTIME", "onnxruntime")
    toy_bundle().save(tmp_path / "bundle")
    return str(tmp_path / "bundle")


def says(vehicle, selector, reason, policy=0):
    eventually(lambda: reason in vehicle.health().selector_reason and vehicle.health().policy == policy)
    return vehicle.health().selector == selector


def test_only_the_installed_policy_is_taken_and_health_says_why_auto_stands_in(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.vehicle.handover._LOOK_S", 0.02)
    cart, edge = (fleet := Fleet(tmp_path)).vehicle(), fleet.edge_signer()
    folders = {"credentials": str(cart.credentials), "state_folder": str(tmp_path / "state")}
    with closing(Vehicle(VehicleSettings(bundle=bundle, store=fleet.store.url, **folders), TANDEM, print)) as vehicle:

        def install(number, content):
            edge.sign(policy_record(number, content))
            cart.follower.poll()
            return number, content

        assert says(vehicle, "auto", "no fleet policy has come yet") and not vehicle.offer_policy(1, "{}")
        first = install(1, "{}")
        assert says(vehicle, "auto", "hasn't handed it over") and not vehicle.offer_policy(1, '{"dither": 3}')
        assert vehicle.offer_policy(*first) and says(vehicle, "tandem", "is set to", policy=1)
        eventually(lambda: cart.follower.report() or cart.status().policy == 1)
        vehicle.set_requirements(Requirements())
        assert says(vehicle, "auto", "is set to auto")
        vehicle.set_requirements(TANDEM)

        with monkeypatch.context() as patch:
            patch.setattr("tandem.policy.prices.Prices.update", lambda *_: 1 / 0)
            vehicle.submit(Frame(0, picture(0)))
            assert says(vehicle, "auto", "ZeroDivisionError") and "selector fault" in vehicle.health().cause
        eventually(lambda: vehicle.health().answered == 1)

        assert vehicle.offer_policy(*install(2, '{"format": 2}')) and says(vehicle, "auto", "Can't read")
        assert vehicle.offer_policy(*install(3, "")) and says(vehicle, "auto", "withdrawn")
        assert not vehicle.offer_policy(*first)


def test_a_vehicle_reports_only_if_it_asks_for_a_policy_and_never_in_private(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.vehicle.reporting._EVERY_S", 0.0)
    monkeypatch.setattr("tandem.link.line.HEARTBEAT_S", 0.05)
    probes, call = [], GrpcTransport.call

    def noting(transport, number, method, message, timeout_s):
        probes.extend([read_probe(message)[1]] * (method == wire.PROBE))
        call(transport, number, method, message, timeout_s)

    monkeypatch.setattr(GrpcTransport, "call", noting)
    with serving(bundle) as server:
        settings = VehicleSettings(bundle=bundle, edge=f"127.0.0.1:{server.port}", state_folder=str(tmp_path))
        with closing(Vehicle(settings, TANDEM.model_copy(update={"selector": "auto"}), lambda _: None)) as vehicle:

            def drive_until(condition):
                eventually(lambda: vehicle.submit(Frame(0, picture(int(time.time() * 50) % 3))) or condition())

            drive_until(lambda: vehicle.health().from_edge > 10)
            seen = len(probes)
            drive_until(lambda: len(probes) > seen + 2)
            assert not any(probes)
            vehicle.set_requirements(TANDEM)
            drive_until(lambda: any(probes))
            report = next(filter(None, probes))
            assert (report.bundle_id, report.exits, report.deadline_ms) == (vehicle.health().bundle_id, 1, 5000)
            assert "needs store and credentials" in vehicle.health().selector_reason
            vehicle.set_private(True)
            seen, answered = len(probes), vehicle.health().answered
            drive_until(lambda: vehicle.health().answered > answered + 10)
            assert len(probes) == seen
