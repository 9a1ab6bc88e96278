"""The model's input as low-latency H.264: a payload for each frame, which refers to the payload before it.

A payload's number is the CRC-32 of all that follows it, the number that it refers to included. So a number stands for
the whole stream since its key frame, and no restart of an encoder or a vehicle can give it a second meaning.
"""

from __future__ import annotations

import struct
import zlib
from fractions import Fraction

import av
import cv2
from av.video.codeccontext import VideoCodecContext

from tandem.coding.h264_units import START, check_units, without_notes
from tandem.core.errors import KeyWanted, PayloadError
from tandem.core.frame import Array

_VERSION = 1
_HEADER = struct.Struct("<BII")  # version, its number, the number that it refers to
_CHECKED_FROM = 5
_NONE = 0  # what a key frame refers to
_NOMINAL_FPS = 15  # at a constant quantiser it changes no picture
# A key frame gets the others' quantiser: every loss costs one, and quality is then level from the first frame on.
# A detector gains nothing from the grain that `psy` keeps for the eye.
_X264 = "keyint=infinite:scenecut=0:bframes=0:ipratio=1:psy=0"


class H264Coder:
    """Codes [1, height, width, 3] images at `scale` times their size. Used by itself, it codes key frames."""

    def __init__(self, width: int, height: int, qp: int, scale: float) -> None:
        self.qp = qp
        self.size = (width, height)
        self.sent_size = (2 * max(1, round(width * scale / 2)), 2 * max(1, round(height * scale / 2)))

    def encode(self, tensor: Array) -> bytes:
        """A key frame."""
        return H264Encoder(self).encode(tensor)

    def decode(self, payload: bytes) -> Array:
        """The image in a key frame, at the model's size; KeyWanted for any other frame."""
        return H264Decoder(self).decode(payload)


class H264Encoder:
    """One stream, from its key frame on. Its images needn't be consecutive frames of the camera."""

    def __init__(self, coder: H264Coder) -> None:
        self._coder = coder
        self._context: VideoCodecContext = av.CodecContext.create("libx264", "w")  # type: ignore[assignment]
        self._context.width, self._context.height = coder.sent_size
        self._context.pix_fmt, self._context.thread_count = "yuv420p", 1
        self._context.time_base = Fraction(1, _NOMINAL_FPS)
        self._context.options = {"preset": "veryfast", "tune": "zerolatency", "x264-params": f"qp={coder.qp}:{_X264}"}
        self._count, self._last = 0, _NONE

    def encode(self, tensor: Array) -> bytes:
        """The stream's next payload."""
        image = tensor[0]
        if self._coder.sent_size != self._coder.size:
            image = cv2.resize(image, self._coder.sent_size, interpolation=cv2.INTER_AREA)
        frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")  # type: ignore[arg-type]
        frame.pts, self._count = self._count, self._count + 1
        (packet,) = self._context.encode(frame)
        payload = sealed(without_notes(bytes(packet)), self._last)
        self._last = _HEADER.unpack_from(payload)[1]
        return payload


class H264Decoder:
    """One vehicle's stream. One thread at a time may use it."""

    def __init__(self, coder: H264Coder) -> None:
        self._coder = coder
        self._context: VideoCodecContext | None = None
        self._last = _NONE

    def decode(self, payload: bytes) -> Array:
        """The image at the model's size. KeyWanted unless it is a key frame or follows the last that was decoded."""
        version, number, earlier = _HEADER.unpack_from(payload) if len(payload) > _HEADER.size else (None, 0, 0)
        if version != _VERSION or number != _number_of(payload[_CHECKED_FROM:]):
            raise PayloadError(f"The payload is not a whole frame of Tandem's H.264, version {_VERSION}.")
        body = payload[_HEADER.size :]
        check_units(body, earlier == _NONE, self._coder.sent_size)
        context = _new_decoder() if earlier == _NONE else self._context
        if context is None or earlier not in (_NONE, self._last):
            raise KeyWanted("The payload refers to a frame that is not the last one decoded. Send a key frame.")
        self._context = None  # a failure leaves FFmpeg with a picture that the encoder never had
        try:
            frames = context.decode(av.Packet(START + body))
        except av.FFmpegError as error:
            raise PayloadError("The payload's H.264 can't be decoded.") from error
        if [(each.width, each.height, each.format.name) for each in frames] != [(*self._coder.sent_size, "yuv420p")]:
            raise PayloadError("The payload's H.264 is not one picture of {}x{} pixels.".format(*self._coder.sent_size))
        self._context, self._last = context, number
        image = cv2.cvtColor(frames[0].to_ndarray(), cv2.COLOR_YUV2BGR_I420)
        if self._coder.sent_size != self._coder.size:
            image = cv2.resize(image, self._coder.size, interpolation=cv2.INTER_CUBIC)
        return image[None]


def sealed(body: bytes, earlier: int = _NONE) -> bytes:
    """The payload for H.264 units that follow the payload of that number."""
    checked = struct.pack("<I", earlier) + body
    return struct.pack("<BI", _VERSION, _number_of(checked)) + checked


def _number_of(checked: bytes) -> int:
    return zlib.crc32(checked) or _NONE + 1


def _new_decoder() -> VideoCodecContext:
    context = av.CodecContext.create("h264", "r")
    context.thread_count = 1
    context.options = {"flags": "+low_delay", "err_detect": "explode"}  # by default, damage is painted over
    return context
