"""Whether the edge admits this vehicle, and holds its model. It is sent a made-up picture, never the camera's."""

import queue
import re
import time

from tandem.doctor.finding import Finding
from tandem.doctor.model import PICTURE
from tandem.link import pretrained, wire
from tandem.link.client import GrpcTransport
from tandem.link.transport import Completion
from tandem.runtime.model import Model
from tandem.vehicle.settings import VehicleSettings

_ADDRESSED = re.compile(r"^.*:\d+: ")  # gRPC's reason comes after the address
_ENROL = "Enrol the vehicle under a new name with `tandem fleet enrol`."
_START = "Start `tandem edge` there with a `listen` address that the vehicle reaches, and open that port."
_SAME_FLEET = "Give the edge and the vehicle credentials of the same fleet, or neither any, and check both clocks."
# By a word in gRPC's reason. A server that takes the connection and drops it has met the wrong kind of client.
_REMEDIES = {
    "revoked": _ENROL,
    "refused": _START,
    "resolving": "Check the host's name, and that the vehicle is online.",
    **dict.fromkeys(("handshake", "ssl", "tls", "closed", "reset", "end of tcp"), _SAME_FLEET),
}


def check_edge(settings: VehicleSettings, model: Model | None, deadline_ms: float, timeout_s: float) -> Finding:
    """Connects, times a round trip, and has one request finished. InputError if the address can't be used."""
    if not settings.edge:
        return Finding("skipped", "no edge:=")
    ends: queue.SimpleQueue[Completion] = queue.SimpleQueue()
    transport = GrpcTransport(settings.edge, settings.credentials, ends.put)
    calls = [(wire.PROBE, b""), (wire.PROBE, b"")]  # the first also connects
    if request := _request(settings, model, timeout_s):
        calls.append((wire.FINISH, request.encode()))
    times_ms, response = [], b""
    try:
        for number, (method, message) in enumerate(calls):
            start_s = time.monotonic()
            transport.call(number, method, message, timeout_s)
            if (end := ends.get()).response is None:
                reason = _ADDRESSED.sub("", end.fault).rstrip(". ")
                remedy = next((remedy for word, remedy in _REMEDIES.items() if word in reason.lower()), _START)
                return Finding("fault", f"{settings.edge} doesn't serve this vehicle ({reason}). {remedy}")
            times_ms.append((end.at_s - start_s) * 1e3)
            response = end.response
    finally:
        transport.disconnect()
    if request and (refusal := wire.Reply.decode(response).refusal):
        return Finding("fault", refusal)
    text = f"{settings.edge} is a round trip of {times_ms[1]:.0f} ms away"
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
            payload = model.begin(PICTURE()).encode(strategy)
            return wire.Request(0, 0, model.manifest.tail_id(strategy), timeout_s * 1e3 / 2, payload)
    return None
