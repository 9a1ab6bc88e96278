import copy
import io
import json
from contextlib import nullcontext, suppress

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.reports.video import VideoWriter
from tandem.scoring.label_formats import write_detections
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source

PICTURE = np.zeros((72, 128, 3), np.uint8)
DATA_SET = {
    "images": [
        {"id": 0, "file_name": "images/b.png", "width": 128, "height": 72},
        {"id": 2, "file_name": "C:\\drive\\a.png", "width": 128, "height": 72},
    ],
    "categories": [{"id": 4, "name": "Fußgänger"}, {"id": 7, "name": "Car"}, {"id": 9, "name": "DontCare"}],
    "annotations": [
        {"image_id": 0, "category_id": 7, "bbox": [10, 20, 30, 40]},
        {"image_id": 0, "category_id": 4, "bbox": [0, 0, 5, 5], "iscrowd": 1},
        {"image_id": 0, "category_id": 9, "bbox": [1, 1, 5, 5], "iscrowd": 0},
    ],
}
LISTED = [
    {"image_id": 0, "category": "car", "category_id": 3, "bbox": [10, 20, 30, 40], "score": 0.5},
    {"image_id": 2, "category": "person", "category_id": 1, "bbox": [90, 20, 30, 40], "score": 0.95},
]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "three.mp4"
    with VideoWriter(path, 10) as writer:
        for _ in range(3):
            writer.write(PICTURE)
    return open_source(path)


def labels_of(content, folder, encoding="utf-8"):
    (folder / "labels.json").write_text(json.dumps(content, ensure_ascii=False), encoding=encoding)
    return read_labels(folder / "labels.json")


def truths(labels, source):
    return {frame.index: labels.truth(source, frame) for frame in source.frames(labels.indices(source))}


def changed(content, *path, to):
    result = place = copy.deepcopy(content)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = to
    return result


def stills(folder, *names):
    folder.mkdir()
    for name in names:
        cv2.imwrite(str(folder / name), PICTURE)
    return open_source(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_data_set_gives_objects_regions_and_empty_frames(tmp_path, video, encoding):
    labels = labels_of(DATA_SET, tmp_path, encoding)
    assert (labels.classes, labels.class_ids) == (("Fußgänger", "Car"), (4, 7))
    assert labels.description == "the labels in labels.json"
    known = truths(labels, video)
    assert {index: each.boxes.names for index, each in known.items()} == {0: ["Car"], 2: []}
    assert known[0].boxes.xyxy.tolist() == [[10, 20, 40, 60]]
    assert known[0].regions.tolist() == [[0, 0, 5, 5], [1, 1, 6, 6]]


def test_stills_are_matched_by_file_name(tmp_path, caplog):
    known = truths(labels_of(DATA_SET, tmp_path), stills(tmp_path / "images", "a.png", "b.png", "c.png"))
    assert {index: each.boxes.names for index, each in known.items()} == {0: [], 1: ["Car"]}
    assert "2 of the 3 images" in caplog.text


def test_stills_of_one_name_are_told_apart_by_their_folder(tmp_path):
    labels = labels_of(changed(DATA_SET, "images", 1, "file_name", to="night/b.png"), tmp_path)
    assert truths(labels, stills(tmp_path / "images", "b.png"))[0].boxes.names == ["Car"]
    assert truths(labels, stills(tmp_path / "night", "b.png"))[0].boxes.names == []
    with pytest.raises(InputError, match=r"several images named b\.png"):
        labels.indices(stills(tmp_path / "other", "b.png"))


def test_labels_for_other_images_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"name no image .* 'x\.png'"):
        labels_of(DATA_SET, tmp_path).indices(stills(tmp_path / "images", "x.png"))


def test_a_detect_list_is_read_as_the_oracles_labels(tmp_path, video):
    labels = labels_of(LISTED, tmp_path)
    assert (labels.classes, labels.class_ids) == (("person", "car"), (1, 3))
    assert labels.description.startswith("model-labelled")
    assert {index: each.ignored.tolist() for index, each in truths(labels, video).items()} == {
        0: [True],
        1: [],
        2: [False],
    }


def test_a_list_that_stops_early_covers_only_its_stretch_and_says_so(tmp_path, video, caplog):
    assert labels_of(LISTED[:1], tmp_path).indices(video) == [0]
    assert "end at frame 0" in caplog.text


def test_what_detect_writes_is_the_documented_list():
    found = Detections(np.float32([[90, 20, 120, 60]]), np.float32([0.95]), np.array([1]), ("car", "person"))
    for answers, expected in ([(1, found[:0]), (2, found), (2, found)], [LISTED[1]] * 2), ([], []):
        write_detections(file := io.StringIO(), iter(answers), {"car": 3, "person": 1})
        assert json.loads(file.getvalue()) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(DATA_SET, "images", 0, "width", to=256), "picture of 256x72, and frame 0 .* is 128x72"),
        (changed(DATA_SET, "images", 1, "id", to=3), "up to frame 3, and .* ends at frame 2"),
        (changed(DATA_SET, "images", 1, "id", to="a"), "image id 'a'"),
        (changed(DATA_SET, "images", 1, "id", to=0), "two images have the same id"),
        (changed(DATA_SET, "annotations", 0, "category_id", to=5), "names category 5"),
        (changed(DATA_SET, "annotations", 0, "image_id", to=1), "names image 1"),
        (changed(DATA_SET, "annotations", 0, "bbox", to=[1, 2, -3, 4]), r"annotations\.0\.bbox\.2"),
        (changed(DATA_SET, "annotations", to=[]), "mark no object"),
        (changed(LISTED, 1, "image_id", to=3), "up to frame 3"),
        (changed(LISTED, 1, "bbox", to=[400, 20, 30, 40]), "reach to 430x60"),
        (changed(LISTED, 1, "score", to=95), r"1\.score"),
        (changed(LISTED, 1, "score", to=float("nan")), r"1\.score"),
        (changed(LISTED[:1], 0, "bbox", to=[0.5, 0.5, 0.1, 0.2]), "shares of the picture"),
        ({"frames": []}, "images: Field required"),
        ([], "holds no labels"),
    ],
)
def test_faulty_or_foreign_labels_are_refused_with_the_cause(tmp_path, video, content, message):
    with pytest.raises(InputError, match=message) as error:
        truths(labels_of(content, tmp_path), video)
    assert "labels.json" in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b'[{"a": 1},]', "line 1 column 1[01]"),
        (b'["\xe4"]', "not UTF-8"),
        (b"[" * 10**5, "not JSON"),
    ],
)
def test_a_file_that_is_not_json_is_refused_with_the_place(tmp_path, content, message):
    (tmp_path / "labels.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "labels.json")


def places(content, path=()):
    keys = content if isinstance(content, dict) else range(len(content)) if isinstance(content, list) else ()
    return [each for key in keys for each in [(*path, key), *places(content[key], (*path, key))]]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    place=st.sampled_from([(content, path) for content in (DATA_SET, LISTED) for path in places(content)]),
    value=st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.lists(st.integers()),
)
def test_any_wrong_value_gives_sound_truth_or_a_message(tmp_path_factory, video, place, value):
    with suppress(InputError):
        labels = labels_of(changed(place[0], *place[1], to=value), tmp_path_factory.getbasetemp())
        for each in truths(labels, video).values():
            assert np.isfinite(each.boxes.xyxy).all()
            assert set(each.boxes.names) <= set(labels.classes)


def test_a_cut_off_video_is_scored_on_the_frames_that_it_has(tmp_path, drive, drive_labels):
    with av.open(drive) as whole, av.open(tmp_path / "cut.mkv", "w") as copy:
        stream = copy.add_stream_from_template(whole.streams.video[0])
        for packet in (each for each in whole.demux() if each.size):
            packet.stream = stream
            copy.mux(packet)
    content = (tmp_path / "cut.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(content[: len(content) * 3 // 4])
    source = open_source(tmp_path / "cut.mkv")
    assert 0 < source.count() < 90
    assert read_labels(drive_labels).indices(source) == list(range(source.count()))


@pytest.mark.parametrize(("right", "wrong"), [("annotations", "anotations"), ("iscrowd", "is_crowd"), ("bbox", "BBox")])
def test_a_misspelt_key_is_an_error_that_suggests_the_right_one(tmp_path, right, wrong):
    box = {"image_id": 0, "category_id": 1, "bbox": [1, 2, 30, 40], "iscrowd": 0, "area": 1200, "segmentation": []}
    text = json.dumps({"images": [{"id": 0}], "categories": [{"id": 1, "name": "car"}], "annotations": [box]})
    (file := tmp_path / "labels.json").write_text(text)
    assert read_labels(file).classes == ("car",)
    file.write_text(text.replace(right, wrong))
    with pytest.raises(InputError, match=f"unknown key '{wrong}'. Did you mean '{right}'"):
        read_labels(file)


def test_a_frame_with_more_boxes_than_can_be_paired_is_refused(tmp_path):
    box = {"image_id": 7, "category": "car", "category_id": 3, "bbox": [1, 2, 30, 20], "score": 0.95}
    (path := tmp_path / "crowd.json").write_text(json.dumps([box] * 2001))
    with pytest.raises(InputError, match="2,001 boxes in image 7"):
        read_labels(path)


def test_a_fault_far_into_a_list_is_named_by_its_number(tmp_path):
    with pytest.raises(InputError, match=r"fault: 1234\.score"):
        labels_of([LISTED[0]] * 1234 + [{**LISTED[0], "score": 2}], tmp_path)


@pytest.mark.parametrize("end", ["", ",", "]]", " {}]"])
def test_a_list_that_is_cut_off_or_runs_on_is_refused(tmp_path, end):
    (file := tmp_path / "labels.json").write_text(json.dumps(LISTED)[:-1] + end)
    with pytest.raises(InputError, match="not JSON"):
        read_labels(file)


@pytest.mark.parametrize(("name", "is_refused"), [("000000", True), ("000001", False), ("000002", False)])
def test_ids_that_run_ahead_of_the_frames_names_are_refused(tmp_path, video, name, is_refused):
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40]}
    images = [{"id": 1, "file_name": f"frame_{name}.png"}]
    labels = labels_of({"images": images, "categories": [{"id": 1, "name": "car"}], "annotations": [box]}, tmp_path)
    with pytest.raises(InputError, match="the image id 1") if is_refused else nullcontext():
        assert labels.indices(video) == [1]
