"""What the vehicle needs of a connection to the edge, be it real or simulated."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Completion:
    """How a call ended."""

    call: int
    at_s: float
    response: bytes | None  # None if the call failed or timed out
    fault: str = ""


class Transport(Protocol):
    """No method waits for the network. Each call's Completion is delivered later, by its time-out."""

    def call(self, number: int, method: str, message: bytes, timeout_s: float) -> None:
        """Starts a call to one of the wire format's methods, connecting if need be."""

    def disconnect(self) -> None:
        """Ends the calls in flight and drops the connection, so that the next call makes a new one."""
