"""Pictures and videos. A target's files are in the current folder, which is its own."""

import hashlib
import io
import struct
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np

from benchmarks.fuzz.payloads import PICTURES
from benchmarks.fuzz.target import Target
from tandem.depth.images import DepthImage
from tandem.depth.locating import locate
from tandem.sources.image_messages import decode_compressed, decode_raw
from tandem.sources.images import SUFFIXES
from tandem.sources.inputs import open_source
from tandem.sources.pinhole import Pinhole
from tandem.storage.segment import Segment, seal

_IMAGE = struct.Struct("<IIIB12s")  # height, width, step, is_bigendian, encoding
_DIGEST_BYTES = hashlib.sha256().digest_size


def image() -> Target:
    """The fields of an Image."""

    def read(content: bytes) -> None:
        picture = decode_raw(message := _image_message(content))
        assert (picture.shape, picture.dtype) == ((message.height, message.width, 3), np.uint8)

    encodings = (b"bgr8", b"rgba16", b"mono8", b"bayer_rggb8", b"yuyv", b"nv12", b"nv24")
    return Target(read, [_IMAGE.pack(4, 4, 32, 0, each) + bytes(range(128)) * 3 for each in encodings])


def compressed_image() -> Target:
    """The data of a CompressedImage, or an image file."""
    seeds = [cv2.imencode(each, PICTURES[0, :8, :8])[1].tobytes() for each in SUFFIXES if each != ".pgm"]
    seeds.append(cv2.imencode(".jpg", np.full_like(PICTURES[0], 128), [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1].tobytes())
    return Target(lambda content: decode_compressed(content, "bayer_rggb8; " if len(content) % 2 else ""), seeds)


def depth() -> Target:
    """The fields of a depth Image, in which a box is then placed."""
    box, camera = np.array([[8, 8, 40, 30]]), Pinhole.of_view(64, 48, 90)
    kinds = ((b"32FC1", np.full(16, 5, "<f4")), (b"16UC1", np.full(32, 5000, "<u2")))
    seeds = [_IMAGE.pack(4, 4, 16, 0, encoding) + samples.tobytes() for encoding, samples in kinds]
    return Target(lambda content: locate(box, ["car"], DepthImage.decode(_image_message(content)), camera), seeds)


def segment() -> Target:
    """A segment, with its hash mended."""

    def read(body: bytes) -> None:
        list(Segment.read(body + hashlib.sha256(body).digest()).frames())

    return Target(read, [seal(_video("mp4"), 47, 32, [5, 6, 7], {1: "brake"})[:-_DIGEST_BYTES]])


def video() -> Target:
    """A video file. FFmpeg parses it, and Tandem numbers, turns and stretches its frames, and leaves some out."""

    def read(content: bytes) -> None:
        Path("video").write_bytes(content)
        source, wanted = open_source("video"), [0, 1, 6, 8]
        frames = list(source.frames(wanted))
        assert source.fps and source.fps > 0 and all(each.image.shape[2:] == (3,) for each in frames)
        assert [each.index for each in frames] == sorted({each.index for each in frames} & set(wanted))

    seeds = [_video(each, "keyint=3", 9) for each in ("mp4", "matroska", "mpegts", "avi", "h264")]
    seeds += [_video("mp4", "keyint=4:intra-refresh=1:bframes=0", 9, turn_deg=90, sample_aspect_ratio=Fraction(4, 3))]
    seeds += [_video("matroska", "keyint=4:open-gop=1", 9)[:-60]]
    return Target(read, seeds)


def _image_message(content: bytes) -> SimpleNamespace:
    height, width, step, is_bigendian, name = _IMAGE.unpack_from(content.ljust(_IMAGE.size))
    sizes = {"height": height, "width": width, "step": step, "is_bigendian": is_bigendian}
    return SimpleNamespace(**sizes, encoding=name.strip(b"\0").decode(errors="replace"), data=content[_IMAGE.size :])


def _video(container: str, x264: str = "", count: int = 3, turn_deg: int = 0, **coding: object) -> bytes:
    content = io.BytesIO()
    with av.open(content, "w", container) as output:
        options = {"threads": "1", "x264-params": f"scenecut=0:b-adapt=0:qp=45:{x264}"}
        stream = output.add_stream("libx264", 10, options, width=48, height=32)
        for name, value in coding.items():
            setattr(stream.codec_context, name, value)
        if turn_deg:
            stream.set_display_rotation(turn_deg)
        frames = [av.VideoFrame.from_ndarray(PICTURES[number % len(PICTURES)], "bgr24") for number in range(count)]
        for frame in [*frames, None]:
            output.mux(stream.encode(frame))
    return content.getvalue()


TARGETS = [image, compressed_image, depth, segment, video]
