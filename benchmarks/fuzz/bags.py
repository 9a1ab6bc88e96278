"""ROS 2 bags. The seeds hold no message definitions and little padding, on which most mutations would be lost."""

import itertools
import sqlite3
import struct
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import lz4.frame
import numpy as np

from benchmarks.fuzz.payloads import PICTURES
from benchmarks.fuzz.target import Target
from tandem.scoring.box_messages import truth_in
from tandem.scoring.labels import read_labels
from tandem.sources.bag import Bag
from tandem.sources.bag_camera import BagCamera
from tandem.sources.bag_files import bag_files
from tandem.sources.bag_mcap import MAGIC
from tandem.sources.bag_replay import BagReplay
from tandem.sources.bag_storage import zstd
from tandem.sources.bag_types import BOXES, CAMERA_INFO, parse, typestore
from tandem.sources.pinhole import Pinhole
from tests.sources import bags

_Message = tuple[str, str, int, bytes]  # its topic, type, time and CDR
_PACKINGS = {"": bytes, "zstd": zstd.compress, "lz4": lz4.frame.compress}


def box_message() -> Target:
    """A Detection2DArray."""
    seed = _cdr(*bags.boxes([("car", [1, 2, 30, 20]), ("DontCare", [5, 5, 9, 9])], 1))
    return Target(lambda content: truth_in(parse(content, BOXES)), [seed])


def camera_info() -> Target:
    """A CameraInfo."""
    kind, message = bags.camera_info(1)
    message.k[:] = [200, 0, 160, 0, 200, 96, 0, 0, 1]
    return Target(lambda content: Pinhole.of_camera_info(parse(content, CAMERA_INFO)), [_cdr(kind, message)])


def mcap() -> Target:
    """An MCAP file: with no chunks, with chunks of each packing, with and without their indexes, and packed whole."""
    seeds = [_mcap(None), _mcap("", has_indexes=False), *map(_mcap, _PACKINGS), _mcap(None, zstd.compress)]
    return Target(_read_bag, [*seeds, zstd.compress(seeds[0])])


def sqlite() -> Target:
    """A db3 file."""
    with closing(sqlite3.connect(path := Path("seed.db3"))) as database, database:
        database.executescript("""
            PRAGMA page_size = 512;
            CREATE TABLE topics (id INTEGER PRIMARY KEY, name TEXT, type TEXT);
            CREATE TABLE messages (id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB)""")
        database.executemany("INSERT INTO topics VALUES (?, ?, ?)", [(n, *each) for each, n in _channels().items()])
        rows = [(_channels()[topic, kind], time_ns, content) for topic, kind, time_ns, content in _messages()]
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    return Target(_read_bag, [path.read_bytes()])


def bag_metadata() -> Target:
    """The metadata.yaml of a folder that holds a split recording, and another."""
    (folder := Path("bag")).mkdir()
    for name in ("a_0.mcap", "a_1.mcap.zstd", "a_10.mcap", "b.db3"):
        (folder / name).touch()

    def read(content: bytes) -> None:
        (folder / "metadata.yaml").write_bytes(content)
        assert all(each.parent == folder and each.is_file() for each in bag_files(folder))

    seed = "rosbag2_bagfile_information:\n  relative_file_paths:\n    - a_0.mcap\n    - x\\a_1.mcap\n    - a_2.mcap\n"
    return Target(read, [seed.encode(), seed.encode("utf-16")])


def _read_bag(content: bytes) -> None:
    (path := Path("bag.mcap.zstd" if content.startswith(b"\x28") else "bag.mcap")).write_bytes(content)
    camera = BagCamera(Bag(path))
    assert camera.fps is None or camera.fps > 0
    frames = {each.index: each for each in itertools.islice(camera.frames(), 20)}
    list(itertools.islice(BagReplay(camera).messages(), 50))
    labels = read_labels(path)
    for index in frames.keys() & labels.indices(camera):
        labels.truth(camera, frames[index])


def _cdr(kind: str, message: object) -> bytes:
    return bytes(typestore().serialize_cdr(message, kind))


def _messages() -> list[_Message]:
    """A camera in both its forms, with its depth, calibration and truth."""
    first, second, picture = bags.stamp_of(0), bags.stamp_of(1), PICTURES[0, :2, :2]
    messages = [
        ("/c/image", first, bags.raw(picture, first)),
        ("/c/image/compressed", first, bags.compressed(picture, first)),
        ("/c/depth", first, bags.raw(np.ones((1, 1), np.uint16), first, "16UC1")),
        ("/c/camera_info", first, bags.camera_info(first)),
        ("/c/truth", first, bags.boxes([("car", [0, 0, 2, 2])], first)),
        ("/c/image", second, bags.raw(picture, second)),
    ]
    return [(topic, kind, time_ns, _cdr(kind, message)) for topic, time_ns, (kind, message) in messages]


def _channels() -> dict[tuple[str, str], int]:
    return {each: number for number, each in enumerate(dict.fromkeys(its[:2] for its in _messages()), 1)}


def _mcap(packing: str | None, pack_message: Callable[[bytes], bytes] = bytes, has_indexes: bool = True) -> bytes:
    """In one chunk, or with no `packing` in none. Of each record, only the fields that Tandem reads are filled."""

    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<BQ", kind, len(body)) + body

    def sized(content: bytes) -> bytes:
        return struct.pack("<I", len(content)) + content

    channels, records = _channels(), b""
    places = dict.fromkeys(channels.values(), b"")
    for (topic, kind), number in channels.items():
        records += record(3, struct.pack("<H", number) + sized(kind.encode()))
        records += record(4, struct.pack("<HH", number, number) + sized(topic.encode()))
    for topic, kind, time_ns, content in _messages():
        places[channels[topic, kind]] += struct.pack("<QQ", time_ns, len(records))
        records += record(5, struct.pack("<H4xQ8x", channels[topic, kind], time_ns) + pack_message(content))
    if packing is not None:
        packed = _PACKINGS[packing](records)
        head = struct.pack("<16xQ4x", len(records)) + sized(packing.encode()) + struct.pack("<Q", len(packed))
        indexes = [record(7, struct.pack("<H", number) + sized(its)) for number, its in places.items()]
        records = record(6, head + packed) + b"".join(indexes * has_indexes)
    return MAGIC + records + record(2, b"")


TARGETS = [box_message, camera_info, mcap, sqlite, bag_metadata]
