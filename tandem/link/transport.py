"""What the vehicle needs of a connection to the edge, be it real or simulated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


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


@runtime_checkable
class HasSpares(Protocol):
    """A Transport to the first of several edges."""

    @property
    def spares(self) -> Sequence[Transport]:
        """One to each of the others, in order of preference. All deliver to the same place."""
