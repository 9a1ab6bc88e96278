import shutil
import socket

import grpc
import pytest

from tandem.core.errors import InputError
from tandem.link import fleet, wire
from tandem.link.client import GrpcTransport
from tandem.link.credentials import EDGE_NAME
from tests.edge.serving import PATIENCE_S, call, serving
from tests.policy.toy import toy_bundle


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleets")
    toy_bundle().save(folder / "bundle")
    for name in ("ours", "theirs"):
        fleet.init(folder / name)
        fleet.enrol(folder / name, "cart")
    fleet.enrol(folder / "ours", EDGE_NAME)
    return folder


@pytest.fixture
def server(home):
    with serving(home / "bundle", credentials=home / "ours/edge") as running:
        yield running


def probe(server, credentials="", host="127.0.0.1"):
    return call(server.port, method=wire.PROBE, credentials=credentials, host=host)


def with_keys_of(original, donor, copy):
    shutil.copytree(original, copy)
    for name in ("certificate.pem", "key.pem"):
        shutil.copy(donor / name, copy)
    return copy


def test_an_enrolled_vehicle_is_served_and_known_by_its_name(home, server):
    assert [probe(server, home / "ours/vehicles/cart").response for _ in range(2)] == [b"", b""]
    assert server.stats().vehicles == 1


def test_the_edges_certificate_holds_at_any_address(home):
    with serving(home / "bundle", credentials=home / "ours/edge", listen="127.0.0.2:0") as server:
        assert probe(server, home / "ours/vehicles/cart", "127.0.0.2").response == b""


def test_a_caller_without_tls_is_not_served(server):
    assert probe(server).response is None
    assert server.stats().vehicles == 0


def test_a_caller_without_a_certificate_is_not_served(home, server):
    tls = grpc.ssl_channel_credentials((home / "ours/authority.pem").read_bytes())
    options = [("grpc.ssl_target_name_override", EDGE_NAME), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(f"ipv4:127.0.0.1:{server.port}", tls, options) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary(f"/{wire.SERVICE}/{wire.PROBE}")(b"", PATIENCE_S)
    assert server.stats().vehicles == 0


@pytest.mark.parametrize("donor", ["theirs/vehicles/cart", "ours/edge"])
def test_only_this_fleets_vehicle_certificates_are_served(home, server, tmp_path, donor):
    credentials = with_keys_of(home / "ours/vehicles/cart", home / donor, tmp_path / "mixed")
    assert probe(server, credentials).response is None
    assert server.stats().vehicles == 0


@pytest.mark.parametrize("donor", ["theirs/edge", f"ours/vehicles/{EDGE_NAME}"])
def test_a_vehicle_calls_only_its_own_fleets_edge(home, tmp_path, donor):
    credentials = with_keys_of(home / "ours/edge", home / donor, tmp_path / "mixed")
    with serving(home / "bundle", credentials=credentials) as server:
        assert "CERTIFICATE_VERIFY_FAILED" in probe(server, home / "ours/vehicles/cart").fault
        assert server.stats().vehicles == 0


def test_a_proxy_in_the_environment_is_not_used(home, server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("grpc_proxy", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "")
        assert probe(server, home / "ours/vehicles/cart").response == b""


@pytest.mark.parametrize(
    ("edge", "fault"),
    [("192.0.2.1:7750", "needs TLS"), ("127.0.0.1:1,192.0.2.1:7750", "needs TLS"), ("127.0.0.1:0", "never 0")],
)
def test_an_edge_that_must_not_be_called_is_refused_at_once(edge, fault):
    with pytest.raises(InputError, match=fault):
        GrpcTransport(edge, "", print)
