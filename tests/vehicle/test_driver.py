import select
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress

import pytest

import tandem
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.link import fleet
from tandem.policy.requirements import Requirements
from tandem.runtime.model import Model
from tandem.sources.inputs import open_source
from tandem.tracking.association import overlaps
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.settings import VehicleSettings
from tests.edge.serving import eventually, serving
from tests.policy.toy import picture, toy_bundle
from tests.vehicle.ride import Ride


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy") / "bundle"
    toy_bundle().save(folder)
    return folder


@pytest.fixture
def ride(toy, tmp_path):
    rides = []

    def start(port=None, bundle=toy, settings=(), **requirements):
        values = {"bundle": str(bundle), "edge": f"127.0.0.1:{port}" if port else "", "state_folder": str(tmp_path)}
        rides.append(Ride(VehicleSettings(**values, **dict(settings)), Requirements(deadline_ms=500, **requirements)))
        return rides[-1]

    yield start
    for each in rides:
        each.vehicle.close()


@contextmanager
def relaying(port):
    """Forwards to a port. The connections in `swallowed` stay open, and pass nothing."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            relay.connections.append(self)
            with socket.create_connection(("127.0.0.1", port)) as edge, suppress(OSError):
                other = {edge: self.request, self.request: edge}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    if self not in relay.swallowed:
                        other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        relay.daemon_threads, relay.connections, relay.swallowed = True, [], []
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        try:
            yield relay
        finally:
            relay.shutdown()


def test_with_no_edge_a_vehicle_answers_alone_and_opens_no_channel(ride, tmp_path, monkeypatch):
    monkeypatch.delattr("tandem.vehicle.driver.GrpcTransport")
    outcome = ride().show()
    assert (outcome.answer.label, outcome.answered_by, outcome.fallback, outcome.bytes_sent) == (2, "vehicle", None, 0)
    assert not any(tmp_path.iterdir())


def test_with_no_model_a_vehicle_is_blind_and_publishes_nothing(ride):
    trip = ride(bundle="")
    trip.vehicle.submit(Frame(0, picture(0)))
    trip.vehicle.close()
    assert (trip.vehicle.health().state, trip.outcomes) == ("blind", [])
    assert trip.vehicle.health().cause.startswith("no model")


def test_a_detector_gets_the_edges_boxes_over_mutual_tls(ride, bundle_path, drive, tmp_path):
    edge, cart = fleet.init(tmp_path / "fleet"), fleet.enrol(tmp_path / "fleet", "cart")
    model = tandem.load(bundle_path, threads=1)
    name = next(each.name for each in reversed(model.manifest.strategies) if each.kind == "split")
    image = next(iter(open_source(str(drive)).frames())).image
    expected = model.detect(image, name)
    with serving(bundle_path, credentials=edge) as server:
        trip = ride(server.port, bundle_path, {"credentials": str(cart), "min_score": 0.05}, strategy=name)
        boxes = trip.until("edge", image).answer
    assert len(expected) > 0 and (overlaps(expected.xyxy[:3], boxes.xyxy).max(1) > 0.6).all()


def test_boxes_keep_their_ids_between_local_and_edge_answers_and_restart_when_the_stamps_jump(ride, bundle_path, drive):
    image = next(open_source(drive).frames([5])).image
    with serving(bundle_path) as server:
        trip = ride(server.port, bundle_path, {"min_score": 0.05}, strategy="jpeg-q75")
        remote = trip.until("edge", image).answer
        trip.vehicle.set_private(True)
        local = trip.until("vehicle", image).answer
    assert local.track_ids[0] in remote.track_ids
    assert not set(trip.show(image, stamp_ns=-(10**9)).answer.track_ids) & set(local.track_ids)


def test_either_side_may_start_first_and_restart(ride, toy):
    with serving(toy) as server:
        port = server.port
    trip = ride(port, max_exit="exit1")
    for _ in range(3):
        eventually(lambda: trip.show().fallback == "link_down")
        with serving(toy, port):
            assert trip.until("edge").answer.label == 2
            again = ride(port, max_exit="exit1")
            again.until("edge")
            again.vehicle.close()


def test_a_connection_that_swallows_packets_is_replaced(ride, toy):
    with serving(toy) as server, relaying(server.port) as relay:
        trip = ride(relay.server_address[1], strategy="split1")
        trip.until("edge")
        relay.swallowed += relay.connections
        trip.until("vehicle")
        trip.until("edge")
        assert len(relay.connections) > len(relay.swallowed)


def test_an_edge_with_another_bundle_is_named_in_the_health(ride, tmp_path):
    toy_bundle(gain=4).save(tmp_path / "other")
    with serving(tmp_path / "other") as server:
        trip = ride(server.port, strategy="split1")
        eventually(lambda: trip.show().fallback == "refused" and "doesn't hold the tail" in trip.vehicle.health().cause)
        assert trip.vehicle.health().from_edge == 0


def test_a_budget_that_was_spent_before_a_restart_stays_spent(ride, toy):
    small = {"monthly_budget_gb": 2e-5}
    with serving(toy) as server:
        first = ride(server.port, settings=small, strategy="split1")
        eventually(lambda: first.show().fallback == "budget")
        first.vehicle.close()
        assert ride(server.port, settings=small, strategy="split1").show().fallback == "budget"


def test_only_the_graphs_that_may_run_are_loaded_until_the_requirements_change(ride, monkeypatch):
    loaded, graph = set(), Model.graph
    monkeypatch.setattr(Model, "graph", lambda model, name: loaded.add(name) or graph(model, name))
    trip = ride(max_exit="exit1")
    assert loaded == {"stage1", "exit1"}
    with pytest.raises(InputError, match="needs an edge server"):
        trip.vehicle.set_requirements(Requirements(strategy="jpeg"))
    assert trip.show().strategy.name == "exit1"
    trip.vehicle.set_requirements(Requirements(strategy="exit3"))
    assert "stage3" in loaded and trip.show().strategy.name == "exit3"


def test_a_bad_frame_costs_only_itself(ride):
    trip = ride()
    trip.vehicle.submit(Frame(0, None))
    eventually(lambda: trip.vehicle.health().bad_frames == 1)
    assert trip.show().answer.label == 2


def test_a_publisher_that_blocks_and_fails_holds_up_neither_camera_nor_health(toy, caplog):
    seen, go_on = [], threading.Event()

    def publish(outcome):
        seen.append(outcome.frame.index)
        go_on.wait()
        raise RuntimeError

    with closing(Vehicle(VehicleSettings(bundle=str(toy)), Requirements(), publish)) as vehicle:
        vehicle.submit(Frame(0, picture(0)))
        eventually(lambda: seen)
        for index in (1, 2, 3):
            vehicle.submit(Frame(index, picture(0)))
        dropped = vehicle.health().dropped
        go_on.set()
    assert (seen, dropped, len(caplog.records)) == ([0, 3], 2, 1)


def test_the_vehicle_and_the_edge_import_neither_torch_nor_ros():
    code = "import sys, tandem.vehicle.driver, tandem.edge.server; print({'torch', 'rclpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
