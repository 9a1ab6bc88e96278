"""Whether each edge admits this vehicle, and holds its model. It is sent a made-up picture, never the camera's."""

import queue
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tandem.doctor.certificates import ENROL
from tandem.doctor.finding import Finding
from tandem.doctor.model import PICTURE
from tandem.link import pretrained, wire
from tandem.link.address import edges_in
from tandem.link.client import GrpcTransport
from tandem.link.transport import Completion
from tandem.runtime.model import Model
from tandem.vehicle.settings import VehicleSettings

_ADDRESSED = re.compile(r"^.*:\d+: ")  # gRPC's reason comes after the address
_START = "Start `tandem edge` there with a `listen` address that the vehicle reaches, and open that port."
_SAME_FLEET = "Give the edge and the vehicle credentials of the same fleet, or neither any, and check both clocks."
# By a word in gRPC's reason. A server that takes the connection and drops it has met the wrong kind of client.
_REMEDIES = {
    "revoked": ENROL,
    "expired": "Run `tandem fleet renew`.",
    "refused": _START,
    "resolving": "Check the host's name, and that the vehicle is online.",
    **dict.fromkeys(("handshake", "ssl", "tls", "closed", "reset", "end of tcp"), _SAME_FLEET),
}


def check_edge(settings: VehicleSettings, model: Model | None, deadline_ms: float, timeout_s: float) -> Finding:
    """The worst of the edges' findings, with all their texts. InputError if an address can't be used."""
    if not settings.edge:
        return Finding("skipped", "no edge:=")
    edges = list(map(str, edges_in(settings.edge)))
    check = partial(
        _check_one, settings.credentials, model, _request(settings, model, timeout_s), deadline_ms, timeout_s
    )
    with ThreadPoolExecutor(len(edges)) as pool:
        findings = list(pool.map(check, edges))
    if len(findings) == 1:
        return findings[0]
    level = max((each.level for each in findings), key=("ok", "warning", "fault").index)
    return Finding(level, " ".join(f"{each.text.rstrip('.')}." for each in findings))


def _check_one(
    credentials: str, model: Model | None, request: wire.Request | None, deadline_ms: float, timeout_s: float, edge: str
) -> Finding:
    """Connects, times a round trip, and has one request finished."""
    ends: queue.SimpleQueue[Completion] = queue.SimpleQueue()
    transport = GrpcTransport(edge, credentials, ends.put)
    calls = [(wire.PROBE, b""), (wire.PROBE, b"")]  # the first also connects
    if request:
        calls.append((wire.FINISH, request.encode()))
    times_ms, response = [], b""
    try:
        for number, (method, message) in enumerate(calls):
            start_s = time.monotonic()
            transport.call(number, method, message, timeout_s)
            if (end := ends.get()).response is None:
                reason = _ADDRESSED.sub("", end.fault).rstrip(". ")
                remedy = next((remedy for word, remedy in _REMEDIES.items() if word in reason.lower()), _START)
                return Finding("fault", f"{edge} doesn't serve this vehicle ({reason}). {remedy}")
            times_ms.append((end.at_s - start_s) * 1e3)
            response = end.response
    finally:
        transport.disconnect()
    if request and (refusal := wire.Reply.decode(response).refusal):
        return Finding("fault", f"{edge} refuses: {refusal}")
    text = f"{edge} is a round trip of {times_ms[1]:.0f} ms away"
    if model is not None and request is None:
        return Finding("warning", f"{text}, but the bundle can't offload. Train one that can, or leave out edge:=.")
    if model is not None and times_ms[1] > deadline_ms:
        return Finding("warning", f"{text}, so its answers are late. Raise deadline_ms, or use a nearer edge.")
    return Finding("ok", text + (", and holds the model" if request else ""))


def _request(settings: VehicleSettings, model: Model | None, timeout_s: float) -> wire.Request | None:
    if model is None:
        is_borrowed = not settings.bundle
        payload = pretrained.encode_picture(PICTURE())
        return wire.Request(0, 0, pretrained.TAIL_ID, 0.0, payload) if is_borrowed else None  # too late to be run
    for strategy in model.manifest.strategies:
        if strategy.kind != "local":
            payload = model.begin(model.task.example(PICTURE())).encode(strategy)
            return wire.Request(0, 0, model.manifest.tail_id(strategy), timeout_s * 1e3 / 2, payload)
    return None
