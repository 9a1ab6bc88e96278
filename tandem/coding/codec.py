"""The interface of a codec."""

from typing import Protocol, runtime_checkable

from tandem.core.frame import Array


class Encoder(Protocol):
    """Codes one frame's tensor at a time, with a batch axis of one."""

    def encode(self, tensor: Array) -> bytes:
        """The payload for a tensor."""


class Decoder(Protocol):
    """Undoes an encoder."""

    def decode(self, payload: bytes) -> Array:
        """The tensor in a payload; PayloadError if it is malformed, and KeyWanted if it needs a frame that is gone."""


class Coder(Encoder, Decoder, Protocol):
    """Both, with no memory: any thread may use it, for any vehicle."""


@runtime_checkable
class StreamCoder(Coder, Protocol):
    """A codec with memory. Used by itself, it codes key frames."""

    def encoder(self) -> Encoder:
        """The vehicle's end of a new stream."""

    def decoder(self) -> Decoder:
        """The edge's end of a new stream."""
