"""The interface of a codec."""

from typing import Protocol

from tandem.core.frame import Array


class Coder(Protocol):
    """Codes one frame's tensor, with a batch axis of one."""

    def encode(self, tensor: Array) -> bytes:
        """The payload for a tensor."""

    def decode(self, payload: bytes) -> Array:
        """The tensor in a payload; PayloadError if it is malformed."""
