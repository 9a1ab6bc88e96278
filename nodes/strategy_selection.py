"""Supplies the selector's policy and requirements. The selector itself runs in the inference process."""

from collections.abc import Mapping
from pathlib import Path

from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter

from tandem.core.errors import InputError
from tandem.policy.requirements import Requirements
from tandem.updates.state import PolicyShelf, State
from tandem.vehicle.settings import UpdateSettings
from tandem_ros import msg

from .wiring.messages import LATCHED
from .wiring.node import TandemNode, run

_ASK_S = 3.0
_LOOK_S = 1.0


class StrategySelection(TandemNode):
    """Publishes its parameters at the start and whenever they are set, and each fleet policy that is installed."""

    def __init__(self) -> None:
        super().__init__("strategy_selection", Requirements, UpdateSettings, changeable=Requirements.model_fields)
        self._requirements = self.create_publisher(msg.Requirements, "requirements", LATCHED)
        self._requirements.publish(msg.Requirements(**self.settings(Requirements).model_dump()))
        self._policies = self.create_publisher(msg.Policy, "policy", LATCHED)
        self._handed = msg.Policy()
        if (updates := self.settings(UpdateSettings)).takes_updates:
            self._state = State(Path(updates.credentials), Path(updates.state_folder))
            self.every(_LOOK_S, self._hand_over)
        # A callback can't wait for a reply to its own node, so a hidden one asks.
        self._asker = Node(
            "_strategy_check",
            namespace=self.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._vehicle = self._asker.create_client(SetParametersAtomically, "split_inference/set_parameters_atomically")
        self._replies = SingleThreadedExecutor()
        self._replies.add_node(self._asker)

    def change(self, changes: Mapping[str, object]) -> None:
        """Only the vehicle knows its bundle's strategies, so it is asked first, if it is there."""
        values = self.settings(Requirements, changes).model_dump()
        if self._vehicle.service_is_ready():
            parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
            reply = self._vehicle.call_async(SetParametersAtomically.Request(parameters=parameters))
            self._replies.spin_until_future_complete(reply, _ASK_S)
            if reply.done() and not reply.result().result.successful:
                raise InputError(reply.result().result.reason)
        self._requirements.publish(msg.Requirements(**values))

    def close(self) -> None:
        """Ends the hidden node."""
        self._asker.destroy_node()
        self._replies.shutdown()

    def _hand_over(self) -> None:
        held = self._state.read(PolicyShelf).held
        if held and (policy := msg.Policy(number=held.number, content=held.content)) != self._handed:
            self._handed = policy
            self._policies.publish(policy)


def main() -> None:
    """Runs the node."""
    run(StrategySelection)
