"""Carries Gazebo's topics over standard input and output. It runs on Gazebo's own Python, so imports no Tandem.

In: a line of JSON for each order. Out: a line of JSON for each message, then the bytes of its pixels.
"""

import importlib
import json
import os
import sys
import threading
from typing import Any

from google.protobuf.json_format import MessageToDict
from gz.msgs11.twist_pb2 import Twist
from gz.transport14 import Node


def main() -> None:
    """Relays until its input ends."""
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Gazebo's libraries print
    node, lock = Node(), threading.Lock()
    commands = node.advertise("/shuttle/cmd_vel", Twist)

    def forward(topic: str, message: Any) -> None:
        pixels = getattr(message, "data", b"")
        if pixels:
            message.ClearField("data")
        line = json.dumps([topic, MessageToDict(message, preserving_proto_field_name=True), len(pixels)])
        with lock:
            out.write(line.encode() + b"\n" + pixels)
            out.flush()

    for line in sys.stdin:
        match json.loads(line):
            case ["subscribe", topic, module, name]:
                kind = getattr(importlib.import_module(f"gz.msgs11.{module}_pb2"), name)
                node.subscribe(kind, topic, lambda message, topic=topic: forward(topic, message))
            case ["unsubscribe", topic]:
                node.unsubscribe(topic)
            case ["drive", speed_mps, turn_rate]:
                commands.publish(Twist(linear={"x": speed_mps}, angular={"z": turn_rate}))
    os._exit(0)  # the bindings' threads may deadlock an orderly exit


if __name__ == "__main__":
    main()
