"""A node's line on `/diagnostics`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from .node import TandemNode

_PERIOD_S = 1.0


@dataclass(frozen=True)
class Diagnosis:
    """A level of `DiagnosticStatus`, what it means, and the figures behind it."""

    level: bytes
    message: str
    values: Mapping[str, object]


def publish_diagnostics(node: TandemNode, diagnose: Callable[[], Diagnosis]) -> None:
    """Publishes what `diagnose` says, once a second from now on."""
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish() -> None:
        diagnosis = diagnose()
        status = DiagnosticStatus(
            level=diagnosis.level,
            name=node.get_fully_qualified_name(),
            message=diagnosis.message,
            hardware_id="tandem",
            values=[KeyValue(key=key, value=str(value)) for key, value in diagnosis.values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    node.every(_PERIOD_S, publish)
