"""Plays a drive through the real nodes, over a link that is cut on the way."""

import os
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import yaml

from tandem.bundle.folder import Bundle
from tandem.core.errors import TandemError
from tandem.demo.plan import Plan
from tandem.demo.recording import Played, count_frames, read_recording
from tandem.demo.relay import LOOPBACK, Relay
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.processes import Launch
from tandem.link import fleet

# Features of 4 KB fit at 30 fps, with time to spare on a busy machine. A JPEG of 11 KB misses the deadline.
UP_BPS, DOWN_BPS, DELAY_MS = 1.5e6, 5e6, 10.0
_POLL_S = 0.02
_PATIENCE_S = 120.0
_LAST_ANSWER_S = 0.5


def first_exit(bundle: Bundle) -> str:
    """The exit that the demo's weak vehicle is held to."""
    return next(each.name for each in bundle.manifest.strategies if each.kind == "local")


def drive(plan: Plan, bundle: Bundle, bundle_folder: Path, node_log: Path) -> list[Played]:
    """Each of the camera's frames with its answer. The nodes write to `node_log`."""
    environment = isolated(os.environ)
    launches: list[Launch] = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tandem-demo-")))
        output = stack.enter_context(node_log.open("wb"))

        def launch(name: str, **arguments: object) -> None:
            texts = {key: str(value) for key, value in arguments.items()}
            nodes = read_launch_file(find_launch_file(name), texts, environment)
            launches.append(stack.enter_context(Launch(nodes, output)))

        def wait(what: str, has_happened: Callable[[], bool]) -> None:
            deadline_s = time.monotonic() + _PATIENCE_S
            try:
                while not has_happened():
                    for each in launches:
                        each.watch()
                    if time.monotonic() > deadline_s:
                        raise TandemError(f"Waited {_PATIENCE_S:g} s for {what}.")
                    time.sleep(_POLL_S)
            except TandemError as error:
                raise TandemError(f"{error} The nodes' messages are in {node_log}.") from error

        log, port = scratch / "heard.jsonl", free_port()
        launch("record", out=log)
        launch("edge", bundle=bundle_folder, listen=f"{LOOPBACK}:{port}", credentials=fleet.init(scratch / "fleet"))
        wait("the edge server and the recorder", lambda: log.exists() and is_listening(port))
        relay = stack.enter_context(Relay(port, UP_BPS, DOWN_BPS, DELAY_MS))
        launch(
            "vehicle",
            bundle=bundle_folder,
            camera=plan.playback.source,
            edge=f"{LOOPBACK}:{relay.port}",
            credentials=fleet.enrol(scratch / "fleet", "demo"),
            max_exit=first_exit(bundle),
            params=_write_parameters(plan, scratch),
        )
        wait("the camera's frames", lambda: count_frames(log) >= plan.cut.start)
        relay.set_up(False)
        cut_from_ns = time.time_ns()
        wait("the camera's frames", lambda: count_frames(log) >= plan.cut.stop)
        relay.set_up(True)
        cut_ns = range(cut_from_ns, time.time_ns())
        wait("the camera's last frame", lambda: count_frames(log) >= plan.playback.frames)
        time.sleep(_LAST_ANSWER_S)
        for each in reversed(launches):
            each.stop()
        return read_recording(log, bundle.manifest.task.classes, cut_ns)


def free_port() -> int:
    """A port of loopback that nothing listens on now."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    """Whether a port of loopback takes connections."""
    with socket.socket() as caller:
        return caller.connect_ex((LOOPBACK, port)) == 0


def _write_parameters(plan: Plan, scratch: Path) -> Path:
    parameters = {
        # The recorder is the second subscriber, and joins once it hears the vehicle, so it misses no frame.
        "/**/camera_driver": {"ros__parameters": plan.playback.model_dump(exclude={"source"}) | {"subscribers": 2}},
        # The demo's bytes don't count against a real vehicle's monthly budget.
        "/**/split_inference": {"ros__parameters": {"state_folder": str(scratch)}},
    }
    path = scratch / "parameters.yaml"
    path.write_text(yaml.safe_dump(parameters))
    return path
