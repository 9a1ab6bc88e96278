import http.client
import socket
import ssl
import sys
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tandem.core.errors import InputError
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.link import fleet, wire
from tandem.link.address import Address
from tandem.link.credentials import EDGE_NAME
from tests.edge.serving import PATIENCE_S, STAND_IN, eventually, serving
from tests.edge.streamed import all_batched

SERVING, NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING


def scrape(port, tls=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE_S)) as connection:
        connection.connect()
        if tls:
            connection.sock = tls.wrap_socket(connection.sock, server_hostname=EDGE_NAME)
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    samples = [each for family in families for each in family.samples]
    return {(each.name.removeprefix("tandem_edge_"), *each.labels.values()): each.value for each in samples}


def test_the_edge_is_healthy_once_a_model_is_ready_and_until_it_stops(tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.edge.pretrained._COMMAND", STAND_IN)
    monkeypatch.setattr("tandem.edge.health._DRAIN_S", 0.2)
    with (
        serving("", pretrained=str(tmp_path / "weights")) as server,
        grpc.insecure_channel(f"ipv4:127.0.0.1:{server.port}", [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        health = health_pb2_grpc.HealthStub(channel)
        assert health.Check(health_pb2.HealthCheckRequest(), PATIENCE_S).status == SERVING
        changes = health.Watch(health_pb2.HealthCheckRequest(service=wire.SERVICE), PATIENCE_S)
        assert next(changes).status == NOT_SERVING
        (tmp_path / "weights").touch()
        assert next(changes).status == SERVING
        server.stop()
        assert next(changes).status == NOT_SERVING


def test_metrics_count_outcomes_batches_and_times(streamed, caller, monkeypatch):
    monkeypatch.setattr("tandem.edge.streams._MOST_PLACES", 1)
    with serving(streamed, metrics="localhost:0", on_gpu=all_batched) as server:
        vehicle = caller(server)
        (key, later), _ = vehicle.payloads("h264", [0, 1])
        for payload, left_ms in ((later, 60_000), (key, 60_000), (later, 0), (b"junk", 60_000), (key, 60_000)):
            vehicle.ask("h264", payload, left_ms=left_ms)
        found = scrape(server.metrics_port)
    outcomes = ("answered", "skipped", "key_wanted", "malformed")
    assert [found["requests_total", "gpu", each] for each in outcomes] == [2, 1, 1, 1]
    assert (found["batch_size_count",], found["latency_seconds_count", "gpu"]) == (2, 2)
    assert (found["vehicles",], found["streams",], found["queued_requests", "gpu"]) == (1, 1, 0)
    with pytest.raises(ConnectionRefusedError):
        scrape(server.metrics_port)


def test_beyond_loopback_only_the_fleets_unrevoked_certificates_get_metrics(streamed, tmp_path, monkeypatch):
    def tls(holder=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(edge / "authority.pem")
        if holder:
            context.load_cert_chain(holder / "certificate.pem", holder / "key.pem")
        return context

    edge, scraper = fleet.init(tmp_path / "fleet"), fleet.enrol(tmp_path / "fleet", "prometheus")
    monkeypatch.setattr(Address, "is_loopback", False)
    with (
        serving(streamed, credentials=edge, metrics="127.0.0.1:0") as server,
        socket.create_connection(("127.0.0.1", server.metrics_port)),  # which never says a word
    ):

        def is_refused(context):
            try:
                return not scrape(server.metrics_port, context)
            except (OSError, http.client.HTTPException):
                return True

        assert [is_refused(each) for each in (tls(scraper), tls(), None)] == [False, True, True]
        fleet.revoke(tmp_path / "fleet", "prometheus")
        eventually(lambda: is_refused(tls(scraper)))


def test_metrics_that_cannot_be_served_are_refused_with_the_remedy(streamed, monkeypatch):
    with pytest.raises(InputError, match="needs TLS"):
        EdgeServer(EdgeSettings(bundle=str(streamed), metrics="0.0.0.0:0"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        settings = EdgeSettings(bundle=str(streamed), listen="127.0.0.1:0", metrics=address)
        with pytest.raises(InputError, match="Set metrics to another"):
            EdgeServer(settings).start()
    monkeypatch.delitem(sys.modules, "tandem.edge.metrics")
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(InputError, match=r"needs prometheus_client.*\[edge\]"):
        EdgeServer(settings)
