import os
import time
from contextlib import ExitStack

import pytest
import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter

from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.processes import Launch

PATIENCE_S = 90
_ASK_AGAIN_S = 5


class Bench:
    """A node in the test's process, and the launches that it watches, on a ROS domain of their own."""

    def __init__(self, stack, folder):
        self._stack = stack
        self._log = folder / "nodes.log"
        self._output = stack.enter_context(self._log.open("ab"))
        self.environment = isolated(os.environ) | {"HOME": str(folder)}
        context = rclpy.Context()
        with pytest.MonkeyPatch.context() as patch:
            for name in os.environ.keys() - self.environment.keys():
                patch.delenv(name)
            for name, value in self.environment.items():
                patch.setenv(name, value)
            rclpy.init(args=[], context=context)
            self.node = rclpy.create_node("bench", context=context)
        stack.callback(context.shutdown)
        stack.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        stack.callback(self._executor.shutdown)

    @property
    def log(self):
        return self._log.read_text()

    def launch(self, name, without=(), **arguments):
        texts = {key: str(value) for key, value in arguments.items()}
        nodes = read_launch_file(find_launch_file(name), texts, self.environment)
        return self._stack.enter_context(Launch([each for each in nodes if each.name not in without], self._output))

    def listen(self, message_type, topic, qos=100):
        heard = []
        self.node.create_subscription(message_type, topic, heard.append, qos)
        return heard

    def call(self, service_type, name, **fields):
        client = self.node.create_client(service_type, name)
        self.until(client.service_is_ready)
        replies = []
        # A reply is lost if the server hasn't yet discovered the caller. Each is awaited, so no request comes late.
        while not (replies and replies[-1].done()):
            assert len(replies) < PATIENCE_S / _ASK_AGAIN_S, self.log
            replies.append(client.call_async(service_type.Request(**fields)))
            self._executor.spin_until_future_complete(replies[-1], _ASK_AGAIN_S)
        return replies[-1].result()

    def set_parameter(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]

    def until(self, condition, meanwhile=lambda: None):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, self.log
            meanwhile()
            pause_until_s = time.monotonic() + 0.1
            while (left_s := pause_until_s - time.monotonic()) > 0:
                self._executor.spin_once(left_s)
        return result


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:
        yield Bench(stack, tmp_path)
