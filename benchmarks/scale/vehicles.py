"""An edge with many vehicles connected, each with its own certificate. Only the edge's process is measured."""

import itertools
import queue
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.edge import TIMEOUT_S, encode
from benchmarks.processes import started
from benchmarks.scale.measuring import Section, Trial
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.link import fleet, wire
from tandem.link.client import GrpcTransport
from tandem.link.transport import Completion
from tandem.link.wire import Reply, Request, Status

FRAMES, IN_FLIGHT, TIME_LEFT_MS = 10, 10, 10_000


def serve(trial: Trial) -> str:
    """Each vehicle connects and sends its frames, in turn with the others, by the bundle's last strategy but pixels."""
    home = trial.folder / "fleet"
    server = EdgeServer(
        EdgeSettings(bundle=trial.bundle, listen="127.0.0.1:0", credentials=str(fleet.init(home)), workers=1)
    )
    server.start()
    with started(call, trial, home, server.port) as callers:
        name = callers.recv()
        with trial:
            callers.send("go")
            answered = callers.recv()
    server.stop()
    return f"{answered:,} of {FRAMES * trial.size:,} answered, by {name}"


def call(trial: Trial, home: Path, port: int, pipe: Connection) -> None:
    """Sends the strategy's name once it is ready, and the number of answers at the end."""
    requests = encode(trial.bundle, trial.video, FRAMES)
    name = [each for each in requests if not each.startswith("jpeg")][-1]
    messages = [replace(Request.decode(each), time_left_ms=TIME_LEFT_MS).encode() for each in requests[name]]
    ends: queue.SimpleQueue[Completion] = queue.SimpleQueue()
    links = [GrpcTransport(f"127.0.0.1:{port}", str(fleet.enrol(home, f"v{n}")), ends.put) for n in range(trial.size)]
    pipe.send(name)
    pipe.recv()
    answered = 0
    for message, first in itertools.product(messages, range(0, len(links), IN_FLIGHT)):
        for link in (some := links[first : first + IN_FLIGHT]):
            link.call(0, wire.FINISH, message, TIMEOUT_S)
        responses = [ends.get().response for _ in some]
        answered += sum(Reply.decode(each).status == Status.ANSWERED for each in responses if each)
    pipe.send(answered)
    pipe.recv()


SECTION = Section("vehicles", (20, 200), (2, 4), None, {"edge": serve})
