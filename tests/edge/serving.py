"""Real servers on loopback, and plain calls to them."""

import queue
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tandem.edge import gpu
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.link import wire
from tandem.link.client import GrpcTransport

PATIENCE_S = 60
STAND_IN = (sys.executable, str(Path(__file__).with_name("stand_in.py")))


@contextmanager
def serving(bundle, port=0, credentials="", on_gpu=gpu.on_gpu, **settings):
    settings = {"workers": 1, "listen": f"127.0.0.1:{port}", "credentials": str(credentials)} | settings
    server = EdgeServer(EdgeSettings(bundle=str(bundle), **settings), on_gpu)
    server.start()
    try:
        yield server
    finally:
        server.stop()


def call(port, message=b"", method=wire.FINISH, credentials="", host="127.0.0.1"):
    """The completion of one call on a connection of its own."""
    ends = queue.SimpleQueue()
    transport = GrpcTransport(f"{host}:{port}", str(credentials), ends.put)
    try:
        transport.call(0, method, message, PATIENCE_S)
        return ends.get()
    finally:
        transport.disconnect()


def eventually(condition):
    give_up_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < give_up_s
        time.sleep(0.02)
