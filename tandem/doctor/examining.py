"""Runs the checks, those that may hang on threads of their own."""

import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from tandem.core.errors import TandemError
from tandem.doctor.camera import check_camera
from tandem.doctor.certificates import check_certificates
from tandem.doctor.edge import check_edge
from tandem.doctor.finding import Finding, found_by
from tandem.doctor.launch import Launched
from tandem.doctor.model import check_bundle, check_runtime
from tandem.doctor.store import STORE_REMEDY, check_store
from tandem.policy.requirements import Requirements
from tandem.runtime.engine import open_vehicle_engine
from tandem.runtime.model import Model
from tandem.uplink.settings import BridgeSettings, UplinkSettings
from tandem.vehicle.settings import VehicleSettings

_CAMERA_START_S = 15.0  # for a ZED's SDK, or for ROS


def examine(arguments: Mapping[str, str], timeout_s: float, builds: bool) -> Iterator[tuple[str, Finding]]:
    """Each subject and its finding, for those launch arguments. InputError if one is unknown or out of bounds."""
    launched = Launched.read(arguments)
    vehicle, wanted = (
        launched.settings("split_inference", VehicleSettings),
        launched.settings("split_inference", Requirements),
    )
    bridge = launched.settings("cloud_bridge", BridgeSettings)
    camera = _aside(partial(check_camera, launched, timeout_s))
    store = _aside(partial(check_store, bridge, launched.settings("uplink_compression", UplinkSettings)))
    yield "launch", launched.launch
    runtime, bundle, model = _model(vehicle, wanted, builds)
    yield "runtime", runtime
    yield "bundle", bundle
    yield "certificates", (certificates := found_by(partial(check_certificates, vehicle)))
    if certificates.level == "fault" and vehicle.edge:
        yield "edge", Finding("skipped", "mend the certificates first")
    else:
        yield "edge", found_by(partial(check_edge, vehicle, model, wanted.deadline_ms, timeout_s))
    yield "store", store(timeout_s, f"The store doesn't answer within {timeout_s:g} s. {STORE_REMEDY}")
    yield "camera", camera(timeout_s + _CAMERA_START_S, "The camera gives no frame. Plug it in again.")


def _model(settings: VehicleSettings, wanted: Requirements, builds: bool) -> tuple[Finding, Finding, Model | None]:
    try:
        engine = open_vehicle_engine(settings.threads, "at once" if builds else "never")
    except TandemError as error:
        return Finding("fault", str(error)), Finding("skipped", "mend the runtime first"), None
    try:
        finding, model = check_bundle(settings, wanted, engine)
    except TandemError as error:
        finding, model = Finding("fault", str(error)), None
    return check_runtime(engine), finding, model


def _aside(check: Callable[[], Finding]) -> Callable[[float, str], Finding]:
    """Starts a check. Gives a function that waits so many seconds for it, and else finds the fault that it is told."""
    findings: queue.SimpleQueue[Finding] = queue.SimpleQueue()
    threading.Thread(target=lambda: findings.put(found_by(check)), name="tandem-doctor", daemon=True).start()

    def wait(timeout_s: float, silence: str) -> Finding:
        try:
            return findings.get(timeout=timeout_s)
        except queue.Empty:
            return Finding("fault", silence)

    return wait
