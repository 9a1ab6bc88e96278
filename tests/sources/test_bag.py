import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import lz4.frame
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag2 import storage_mcap

from tandem.core.errors import InputError
from tandem.sources.bag import Bag
from tandem.sources.bag_types import IMAGE
from tandem.sources.inputs import open_source
from tests.sources.bags import compressed, drive_messages, raw, stamp_of, write_bag
from tests.synthetic import FPS, scene

OTHERS = Path(__file__).parents[3] / "shared/data/bags"
FRAMES = 14  # which fill three MCAP chunks
KINDS = [(storage, packing) for storage in ("MCAP", "SQLITE3") for packing in ("NONE", "FILE", "MESSAGE")]
KINDS.append(("MCAP", "STORAGE"))
TINY = np.zeros((4, 6, 3), np.uint8)


def indices_read(spec, indices=None):
    """Having checked each frame's picture and stamp."""
    frames = list(open_source(spec).frames(indices))
    for each in frames:
        assert np.array_equal(each.image, scene(each.index)[0]) and each.stamp_ns == stamp_of(each.index)
    return [each.index for each in frames]


def data_file(bag):
    return next(each for each in bag.iterdir() if each.name != "metadata.yaml")


@pytest.mark.parametrize(("storage", "packing"), KINDS)
@pytest.mark.parametrize("form", [raw, compressed])
def test_every_kind_of_bag_gives_its_frames_as_a_folder_or_as_a_file(tmp_path, caplog, storage, packing, form):
    bag = write_bag(tmp_path / "drive", drive_messages(range(FRAMES), form=form, truth="/truth"), storage, packing)
    source = open_source(bag)
    assert (source.count(), source.fps) == (FRAMES, FPS)
    assert indices_read(bag) == indices_read(bag / "metadata.yaml") == list(range(FRAMES))
    lone = data_file(bag).rename(tmp_path / f"50% of #1?{data_file(bag).name}")
    assert indices_read(lone, [3, 12, 99]) == [3, 12]
    assert not caplog.messages


def test_lz4_chunks_are_read(tmp_path, monkeypatch):
    start = storage_mcap.McapWriter.__init__

    def start_with_lz4(self, *arguments):
        start(self, *arguments)
        self.compression, self.compressor = "lz4", lz4.frame.compress

    monkeypatch.setattr(storage_mcap.McapWriter, "__init__", start_with_lz4)
    assert indices_read(write_bag(tmp_path / "drive", drive_messages(range(FRAMES)))) == list(range(FRAMES))


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", "mcap"), ("SQLITE3", "db3.zstd")])
def test_a_split_bag_is_read_in_order_with_or_without_its_metadata(tmp_path, caplog, storage, suffix):
    (bag := tmp_path / "drive").mkdir()
    names = [f"drive_{part}.{suffix}" for part in range(11)]
    for part, name in enumerate(names):
        written = write_bag(tmp_path / str(part), drive_messages([part]), storage, "FILE" if "zstd" in name else "NONE")
        data_file(written).rename(bag / name)
    assert indices_read(bag) == list(range(11))
    (bag / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\r\n  relative_file_paths: {names}", "utf-16")
    (bag / names[-1]).unlink()
    assert indices_read(bag) == list(range(10))
    assert len(caplog.messages) == 1 and f"lacks its file drive_10.{suffix[:3]}" in caplog.text


@pytest.mark.parametrize(("storage", "packing"), KINDS)
def test_a_recording_that_was_killed_gives_the_frames_that_it_has(tmp_path, caplog, storage, packing):
    form = compressed if packing == "FILE" else raw  # raw ones are so alike that the first is most of a packed file
    bag = write_bag(tmp_path / "drive", drive_messages(range(FRAMES), form=form), storage, packing)
    (bag / "metadata.yaml").unlink()
    content = data_file(bag).read_bytes()
    data_file(bag).write_bytes(content[: len(content) * 3 // 4])
    read = indices_read(bag)
    assert read == list(range(len(read))) and FRAMES // 2 <= len(read) < FRAMES
    assert "cut off" in caplog.text or "Skipping" in caplog.text


def test_messages_that_a_killed_recorder_left_in_the_write_ahead_log_are_read(tmp_path):
    file = data_file(write_bag(tmp_path / "drive", drive_messages(range(3)), "SQLITE3"))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        killed = shutil.copytree(file.parent, tmp_path / "killed", ignore=shutil.ignore_patterns("*.yaml"))
    assert indices_read(killed) == [0, 1, 2]


def test_a_db3_file_whose_first_row_is_damaged_is_refused(tmp_path):
    file = data_file(write_bag(tmp_path / "drive", drive_messages(range(3)), "SQLITE3"))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("UPDATE messages SET id = -1 WHERE id = (SELECT MAX(id) FROM messages)")
    with pytest.raises(InputError, match="no messages"):
        indices_read(file)


def test_broken_frames_are_skipped_and_counted_and_keep_their_indices(tmp_path, caplog):
    messages = list(drive_messages(range(6)))
    messages[0] = (*messages[0][:2], (IMAGE, b"\0\1\0\0 no image"))
    messages[3][2][1].data = messages[3][2][1].data[:-1]
    assert indices_read(write_bag(tmp_path / "drive", messages)) == [1, 2, 4, 5]
    assert len(caplog.messages) == 2 and "Skipping frame 0" in caplog.text and "Skipped 2 broken" in caplog.text


def test_only_the_chosen_frames_are_read(tmp_path, monkeypatch):
    source = open_source(write_bag(tmp_path / "drive", drive_messages(range(FRAMES))))
    read, content = [], Bag.content
    monkeypatch.setattr(Bag, "content", lambda *arguments: read.append(arguments[2]) or content(*arguments))
    assert [each.index for each in source.frames([2, 11])] == read == [2, 11]


def test_the_rate_is_the_cameras_whatever_its_clock_does(tmp_path):
    stamps_ns = [5 * 10**8, *(stamp_of(index) for index in (1, 2, 3, 0, 1, 2))]
    bag = write_bag(tmp_path / "drive", [("/image", at, raw(TINY, each)) for at, each in enumerate(stamps_ns)])
    assert open_source(bag).fps == FPS
    unstamped = write_bag(tmp_path / "unstamped", [("/image", stamp_of(at), raw(TINY, 0)) for at in range(3)])
    assert [each.stamp_ns for each in open_source(unstamped).frames()] == list(map(stamp_of, range(3)))


def topics_bag(path, topics):
    depth = np.zeros((4, 6), np.uint16)
    forms = {
        "raw": raw(TINY, 1),
        "jpeg": compressed(TINY, 1, ".jpg", "bgr8; jpeg compressed bgr8"),
        "depth": raw(depth, 1, "16UC1"),
        "packed depth": compressed(depth, 1, ".png", "16UC1; compressedDepth png"),
    }
    return write_bag(path, [(name, at, forms[form]) for name, (form, count) in topics.items() for at in range(count)])


@pytest.mark.parametrize(
    ("topics", "chosen"),
    [
        ({"/depth_camera/image": ("raw", 1), "/range": ("depth", 2), "/far": ("packed depth", 2)}, 0),
        ({"/image": ("raw", 19), "/image/compressed": ("jpeg", 20)}, 0),
        ({"/image": ("raw", 10), "/image/compressed": ("jpeg", 20)}, 1),
        ({"/tandem/overlay": ("raw", 2), "/image": ("raw", 2)}, 1),
    ],
)
def test_the_only_camera_is_found(tmp_path, topics, chosen):
    assert open_source(topics_bag(tmp_path / "drive", topics)).topic.name == list(topics)[chosen]


def test_one_of_several_cameras_is_named_after_a_colon(tmp_path):
    bag = topics_bag(tmp_path / "at 12:30", {"/left": ("raw", 1), "/right/compressed": ("jpeg", 2)})
    with pytest.raises(InputError, match=r"several cameras: /left \(1 Image\), /right/compressed \(2 Compr.*--topic"):
        open_source(bag)
    assert [open_source(f"{bag}:{name}").count() for name in ("/left", "left", "/right")] == [1, 1, 2]
    with pytest.raises(InputError, match=r"no images on /rear\. Choose one of: /left"):
        open_source(f"{bag}:/rear")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.mcap": b"text"}, "neither MCAP nor SQLite"),
        ({"a.db3": b""}, "It is empty"),
        ({"a.db3.zstd": b"text"}, "can't be unpacked"),
        ({"a.db3": b"SQLite format 3\0" + bytes(200)}, "a.db3 can't be read"),
        ({"a.mcap": b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, 2**64 - 1)}, "holds no messages"),
        ({"a_0.mcap": b"", "b_0.mcap": b""}, "several recordings: a, b"),
        ({"metadata.yaml": b"rosbag2_bagfile_information: {relative_file_paths: [a.db3]}"}, "no .mcap or .db3 file"),
    ],
)
def test_a_bag_that_cannot_be_read_gets_one_message(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_source(tmp_path)


@pytest.fixture(scope="module", params=KINDS, ids="-".join)
def whole(request, tmp_path_factory):
    messages = [("/image", at, raw(TINY, at)) for at in range(20)]
    file = data_file(write_bag(tmp_path_factory.mktemp("bags") / "drive", messages, *request.param))
    return file, file.read_bytes()


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(changes=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=20), kept=st.floats(0, 3))
def test_any_damage_gives_frames_in_order_or_a_message(whole, changes, kept):
    file, content = whole[0], bytearray(whole[1])
    for share, value in changes:
        content[round(share * (len(content) - 1))] = value
    file.write_bytes(content[: round(kept * len(content))])
    try:
        indices = [each.index for each in open_source(file).frames()]
    except InputError as error:
        message = str(error)
    else:
        assert indices and indices == sorted(set(indices))
        return
    assert str(file) in message


@pytest.mark.skipif(not OTHERS.exists(), reason="other projects' bags are not here")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rosbag2_mcap_talker", r"no Image or CompressedImage.*/rosout \(10 Log\), /topic \(10 String\)"),
        ("rosbag2_sqlite3_talker", r"no Image or CompressedImage.*/rosout \(10 Log\), /topic \(10 String\)"),
        ("rosbag2_sqlite3_empty", "holds no messages"),
        ("rosbag2_mcap_wbag", "no Image or CompressedImage"),
        ("bagel_db3_zstd", r"/rosout \(6 Log\)"),
    ],
)
def test_other_projects_bags_are_refused_with_the_cause_and_their_topics(caplog, name, message):
    with pytest.raises(InputError, match=message):
        open_source(OTHERS / name)
    assert not caplog.messages
