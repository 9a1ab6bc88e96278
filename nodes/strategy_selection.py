"""Supplies the selector's policy and requirements. The selector itself runs in the inference process."""

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter

from tandem.core.errors import InputError
from tandem.policy.requirements import Requirements
from tandem_ros import msg

from .wiring.messages import LATCHED
from .wiring.node import TandemNode, run


class StrategySelection(TandemNode):
    """Publishes its parameters at the start and whenever they are set."""

    def __init__(self) -> None:
        super().__init__("strategy_selection", Requirements, read_only=False)
        self._requirements = self.create_publisher(msg.Requirements, "requirements", LATCHED)
        self._publish([])
        self.add_on_set_parameters_callback(self._publish)

    def _publish(self, changed: list[Parameter]) -> SetParametersResult:
        try:
            requirements = self.settings(Requirements, {each.name: each.value for each in changed})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._requirements.publish(msg.Requirements(**requirements.model_dump()))
        return SetParametersResult(successful=True)


def main() -> None:
    """Runs the node."""
    run(StrategySelection)
