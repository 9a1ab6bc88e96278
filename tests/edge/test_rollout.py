import queue
import shutil

import pytest

from tandem.edge.tails import Tails
from tandem.link import fleet, wire
from tandem.link.client import GrpcTransport
from tandem.link.wire import Reply, Request, Status
from tandem.runtime.model import Model
from tandem.updates.installed import Update
from tests.edge.serving import PATIENCE_S, call, eventually, serving
from tests.policy.toy import picture, toy_bundle
from tests.vehicle.releases import Releases, goes_wrong_here


@pytest.fixture
def releases(tmp_path):
    return Releases(tmp_path)


def following(releases, bundle=""):
    settings = {"store": releases.url, "state_folder": str(releases.state), "poll_s": 0.05, "pretrained": "none"}
    return serving(bundle, credentials=releases.edge, **settings)


def request(bundle):
    strategy = bundle.manifest.strategy("split1")
    payload = Model(bundle, 1).begin(picture(0)).encode(strategy)
    return Request(1, 0, bundle.manifest.tail_id(strategy), 60_000, payload).encode()


def status(server, releases, message):
    return Reply.decode(call(server.port, message, credentials=releases.cart).response).status


def test_old_and_new_are_served_together_and_a_revoked_bundle_is_dropped(releases):
    old, new = toy_bundle(), toy_bundle(gain=4)
    for_old, for_new = request(old), request(new)
    releases.promote(old)
    with following(releases) as server:
        eventually(lambda: server.bundle_ids)
        assert status(server, releases, for_new) == Status.UNKNOWN_TAIL
        releases.promote(new, ["cart"])
        meanwhile = set()
        eventually(lambda: meanwhile.add(status(server, releases, for_old)) or new.id in server.bundle_ids)
        assert meanwhile == {Status.ANSWERED}
        assert [status(server, releases, each) for each in (for_old, for_new)] == [Status.ANSWERED] * 2
        releases.publisher.revoke_bundle(new.id)
        eventually(lambda: status(server, releases, for_new) == Status.UNKNOWN_TAIL)
        assert status(server, releases, for_old) == Status.ANSWERED


def test_a_release_that_goes_wrong_on_this_server_is_not_served(releases, monkeypatch, caplog):
    good, broken = releases.promote(toy_bundle()), releases.promote(toy_bundle(gain=4), ["cart"])
    goes_wrong_here(monkeypatch, broken)
    with following(releases) as server:
        eventually(lambda: server.bundle_ids and f"Refused the release {broken}" in caplog.text)
        assert server.bundle_ids == (good,)
        eventually(lambda: broken in server.stats().release_fault)
        monkeypatch.undo()
        releases.publisher.promote(broken)
        eventually(lambda: broken in server.bundle_ids and not server.stats().release_fault)


def test_the_edges_own_bundle_is_dropped_once_it_is_revoked(releases, tmp_path):
    toy_bundle().save(tmp_path / "toy")
    releases.publisher.revoke_bundle(releases.promote(toy_bundle()))
    with following(releases, tmp_path / "toy") as server:
        eventually(lambda: not server.bundle_ids)
        assert status(server, releases, request(toy_bundle())) == Status.UNKNOWN_TAIL


def test_the_edges_own_bundle_is_served_again_once_a_thiefs_revocation_is_undone():
    own, planted = toy_bundle(), toy_bundle(gain=4)
    tails = Tails([own], workers=1, threads=1, on_gpu=lambda *_: {})
    tail_ids = set(tails.by_id)
    tails.serve([Update(planted, None)], revoked=[own.id])
    assert tails.bundle_ids == (planted.id,)
    tails.serve([], revoked=[])
    assert (tails.bundle_ids, set(tails.by_id)) == ((own.id,), tail_ids)


def test_after_a_restart_with_a_damaged_store_the_releases_and_revocations_hold(releases, tmp_path):
    releases.promote(toy_bundle())
    stolen = fleet.enrol(releases.home, "stolen")
    releases.publisher.revoke_vehicles(["stolen"])
    with following(releases) as server:
        eventually(lambda: server.bundle_ids)
    for path in filter(lambda each: each.is_file(), (tmp_path / "store").rglob("*")):
        path.write_bytes(b"{}")
    with following(releases) as server:
        eventually(lambda: server.stats().release_fault)
        assert status(server, releases, request(toy_bundle())) == Status.ANSWERED
        assert "stolen is revoked" in call(server.port, method=wire.PROBE, credentials=stolen).fault


def test_a_revoked_vehicle_is_refused_on_the_connection_that_it_has_open(releases):
    releases.promote(toy_bundle())
    message, ends, other = request(toy_bundle()), queue.SimpleQueue(), fleet.enrol(releases.home, "other")
    with following(releases) as server:
        transport = GrpcTransport(f"127.0.0.1:{server.port}", str(releases.cart), ends.put)

        def fault():
            transport.call(0, wire.FINISH, message, PATIENCE_S)
            return ends.get().fault

        assert fault() == ""
        releases.publisher.revoke_vehicles(["cart"])
        eventually(lambda: "cart is revoked" in fault())
        transport.disconnect()
        assert call(server.port, method=wire.PROBE, credentials=other).response == b""


def test_an_edge_with_no_store_heeds_the_list_in_its_credentials(releases, tmp_path):
    toy_bundle().save(tmp_path / "toy")
    copy = shutil.copytree(releases.edge, tmp_path / "copy")
    with serving(tmp_path / "toy", credentials=copy) as server:
        assert call(server.port, method=wire.PROBE, credentials=releases.cart).response == b""
        shutil.copy(fleet.revoke(releases.home, "cart"), copy)
        eventually(lambda: "is revoked" in call(server.port, method=wire.PROBE, credentials=releases.cart).fault)
