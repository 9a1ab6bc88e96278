"""How one frame is answered."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["local", "split", "pixels"]


@dataclass(frozen=True, slots=True)
class Strategy:
    """A rung of a bundle's ladder.

    A selector returns a rung as it is, or with its own `exit` and `wait_ms`.
    """

    name: str
    kind: Kind
    exit: str  # the local strategy that answers, or that stands in when the edge doesn't
    codec: str | None = None  # what the vehicle sends; None for `local`
    tail: str | None = None  # the tensor that the edge computes; None for `local`
    wait_ms: float = 0.0  # how long after the frame's arrival the edge's answer is still taken
