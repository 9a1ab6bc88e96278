"""The pictures in ROS image messages, as BGR. cv_bridge has no wheel, and breaks under numpy 2."""

from typing import Any, Protocol

import cv2
import numpy as np

from tandem.core.errors import InputError
from tandem.core.frame import Array, Image

# OpenCV names a Bayer pattern by its second row and column, so its names differ from ROS's.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
# By name, with {} for the depth in bits: the channels, and the conversion to BGR.
_ANY_DEPTH = {
    "bgr{}": (3, None),
    "rgb{}": (3, cv2.COLOR_RGB2BGR),
    "bgra{}": (4, cv2.COLOR_BGRA2BGR),
    "rgba{}": (4, cv2.COLOR_RGBA2BGR),
    "mono{}": (1, cv2.COLOR_GRAY2BGR),
    "{}uc1": (1, cv2.COLOR_GRAY2BGR),
    "{}uc3": (3, None),
    "{}uc4": (4, cv2.COLOR_BGRA2BGR),
} | {f"bayer_{pattern}{{}}": (1, conversion) for pattern, conversion in _BAYER.items()}
# By name: the bytes of a sample, the channels, and the conversion.
_PACKED = (
    {name.format(8 * size): (size, *layout) for name, layout in _ANY_DEPTH.items() for size in (1, 2)}
    | dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2BGR_UYVY))
    | dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2BGR_YUY2))
)
# By name: the pixels along each side that share a colour sample, and the conversion.
_TWO_PLANES = {
    "nv12": (2, cv2.COLOR_YUV2BGR_NV12),
    "nv21": (2, cv2.COLOR_YUV2BGR_NV21),
    "nv24": (1, cv2.COLOR_YUV2BGR_NV12),
}
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"


class RawImage(Protocol):
    """The fields of `sensor_msgs/Image`."""

    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any  # any buffer of bytes


def decode_raw(message: RawImage) -> Image:
    """The picture, which for bgr8 shares the message's memory; InputError if the message is broken."""
    encoding = message.encoding.lower()
    if encoding not in _PACKED and encoding not in _TWO_PLANES:
        raise InputError(f"Its encoding {message.encoding!r} is not a camera's. Publish bgr8, rgb8, mono8 or the like.")
    try:
        return np.asarray(_packed(message, encoding) if encoding in _PACKED else _two_planes(message, encoding))
    except cv2.error as error:
        size = f"{message.width}x{message.height}"
        raise InputError(f"A {encoding} picture can't be {size}. Check the camera's driver.") from error


def decode_observation(message: RawImage, channels: int) -> Image:
    """A policy's input, with its channels as they were published; InputError if it has others."""
    encoding = message.encoding.lower()
    if encoding != f"8uc{channels}" and _PACKED.get(encoding, ())[:2] != (1, channels):
        raise InputError(f"Its encoding {message.encoding!r} is not the policy's. Publish 8UC{channels}.")
    rows = _rows(message, 0, message.height, message.width * channels, message.step)
    return rows.reshape(message.height, message.width, channels)


def decode_compressed(data: Any) -> Image:
    """The picture in the bytes of a `sensor_msgs/CompressedImage`; InputError if they are broken."""
    content = bytes(data)
    # libjpeg fills in what is missing with grey, where a detector would see a clear road.
    if content.startswith(_JPEG_START) and content.rfind(_JPEG_END) < content.rfind(_JPEG_SCAN):
        raise InputError("Its JPEG is cut off. Check the camera's cable and driver.")
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"Its {len(content)} bytes are not a picture. Publish JPEG or PNG.")
    return np.asarray(image)


def _packed(message: RawImage, encoding: str) -> Array:
    size, channels, conversion = _PACKED[encoding]
    rows = _rows(message, 0, message.height, message.width * channels * size, message.step)
    if size == 2:
        rows = np.ascontiguousarray(rows[:, 0 if message.is_bigendian else 1 :: 2])  # the high bytes
    pixels = rows.reshape(message.height, message.width, channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _two_planes(message: RawImage, encoding: str) -> Array:
    shared, conversion = _TWO_PLANES[encoding]
    brightness = _rows(message, 0, message.height, message.width, message.step)
    height, width = message.height // shared, message.width // shared
    colour = _rows(message, message.height * message.step, height, 2 * width, 2 * message.step // shared)
    halved = colour.reshape(height, width, 2)[:: 2 // shared, :: 2 // shared]
    return cv2.cvtColorTwoPlane(np.ascontiguousarray(brightness), np.ascontiguousarray(halved), conversion)


def _rows(message: RawImage, start: int, count: int, row_bytes: int, step: int) -> Array:
    data = np.frombuffer(message.data, np.uint8)[start : start + count * step]
    if count == 0 or not 0 < row_bytes <= step or len(data) < count * step:
        raise InputError(
            f"It has {len(message.data)} bytes and a step of {message.step}, which is no "
            f"{message.width}x{message.height} {message.encoding} picture. Check the camera's driver."
        )
    return data.reshape(count, step)[:, :row_bytes]
