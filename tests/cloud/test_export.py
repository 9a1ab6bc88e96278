import json

import pytest
from faster_coco_eval import COCO
from typer.testing import CliRunner

from tandem.cli.main import app
from tandem.cloud import labelling
from tandem.cloud.drives import human_pictures, replay_pictures
from tandem.cloud.samples import Picture, write_sample
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.scoring.labels import read_labels
from tandem.scoring.truth import truth_from_oracle
from tandem.storage.folder import FolderStore
from tandem.storage.layout import SegmentName
from tandem.storage.retention import forget, keep_days
from tandem.training.job import open_job
from tandem.training.settings import TrainSettings
from tests.cloud.depot import ColourOracle
from tests.synthetic import HEIGHT, WIDTH, scene

START_MS = 1_767_225_600_000  # 2026-01-01 UTC


def store_sample(store, vehicle, day):
    name = SegmentName(START_MS + day * 86_400_000, START_MS + day * 86_400_000 + 2000, vehicle, "0" * 8)
    frames = [Frame(index, scene(index)[0]) for index in range(8)]
    truths = [truth_from_oracle(ColourOracle().detect(each.image), (WIDTH, HEIGHT)) for each in frames]
    pictures = [Picture.of("", frame, truth, frame.index >= 6) for frame, truth in zip(frames, truths, strict=True)]
    write_sample(store, name, 1, pictures, "model-labelled")


@pytest.fixture
def store(tmp_path):
    store = FolderStore(tmp_path / "store")
    keep_days(store, 7)
    for vehicle, day in (("van", 0), ("van", 1), ("bus", 1)):
        store_sample(store, vehicle, day)
    return store


def export(store, out, *options):
    CliRunner().invoke(app, ["export", store.url, "--out", str(out), *options], catch_exceptions=False)
    return json.loads((out / "labels.json").read_text())


def as_a_tool_saves_it(content):
    """With new ids, its own folder and fractions, and without what it doesn't know."""
    ids = {each["id"]: number for number, each in enumerate(content["categories"])}
    return {
        "categories": [{"id": ids[each["id"]], "name": each["name"]} for each in content["categories"]],
        "images": [{**each, "file_name": f"upload/1/{each['file_name']}"} for each in content["images"]],
        "annotations": [
            {**each, "category_id": ids[each["category_id"]], "bbox": [side + 1e-4 for side in each["bbox"]]}
            for each in content["annotations"][::-1]
        ],
    }


def test_export_is_a_coco_data_set_of_the_oracles_boxes(store, tmp_path):
    content = export(store, tmp_path / "out")
    coco = COCO(str(tmp_path / "out" / "labels.json"))
    assert {each["file_name"] for each in coco.imgs.values()} == {each.name for each in tmp_path.glob("out/images/*")}
    assert sorted((each["category_id"], each["bbox"]) for each in coco.imgToAnns[1]) == sorted(scene(0)[1])
    assert len(coco.imgs) == 18 and "Model-labelled" in content["info"]["description"]


def test_held_out_frames_are_exported_apart_and_become_the_human_set_once_corrected(store, tmp_path):
    training = export(store, tmp_path / "out")
    folder = tmp_path / "out" / "held_out"
    content = json.loads((folder / "labels.json").read_text())
    frames = [{each["file_name"].split("-")[3] for each in one["images"]} for one in (training, content)]
    assert frames[1] == {"00006", "00007"} and not frames[0] & frames[1]
    assert content["categories"] == training["categories"]
    content["annotations"].pop()
    (folder / "labels.json").write_text(json.dumps(content))
    assert len(human_pictures(str(folder / "images"), str(folder / "labels.json"))) == 6


@pytest.mark.parametrize(("asked", "given"), [("Person, cars", ["person", "car"]), ("", ["person", "bicycle", "car"])])
def test_export_pairs_class_names_as_train_does(store, tmp_path, asked, given):
    assert [each["name"] for each in export(store, tmp_path / "out", "--classes", asked)["categories"]] == given


def test_export_by_vehicle_and_time_and_never_of_what_was_forgotten(store, tmp_path):
    names = [
        each["file_name"] for each in export(store, tmp_path / "a", "--vehicle", "van", "--to", "2026-01-01Z")["images"]
    ]
    assert len(names) == 6 and all(each.startswith(f"van-{START_MS}") for each in names)
    forget(store, "van")
    store_sample(store, "van", 0)  # as a cloud that was killed in mid-window may have left it
    assert {each["file_name"][:3] for each in export(store, tmp_path / "b")["images"]} == {"bus"}
    with pytest.raises(InputError, match="no labelled samples"):
        export(store, tmp_path / "c", "--vehicle", "van")
    with pytest.raises(InputError, match="no class dog"):
        export(store, tmp_path / "c", "--classes", "car,dog")
    with pytest.raises(InputError, match="isn't an empty folder"):
        export(store, tmp_path / "a")
    assert not (tmp_path / "c").exists()


def test_export_that_nobody_corrected_is_model_labelled_even_after_a_tool_saved_it(store, tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(as_a_tool_saves_it(export(store, tmp_path / "out"))))
    for labels in (tmp_path / "out" / "labels.json", saved):
        assert read_labels(labels).description.startswith("model-labelled")
        with pytest.raises(InputError, match="made by a model"):
            human_pictures(str(tmp_path / "out" / "images"), str(labels))


def test_train_takes_corrected_labels_back_with_a_new_class(store, tmp_path):
    content = as_a_tool_saves_it(export(store, tmp_path / "out"))
    content["categories"].append({"id": 9, "name": "traffic cone"})
    content["annotations"].append({"id": 999, "image_id": 1, "category_id": 9, "bbox": [100, 50, 10, 20]})
    (tmp_path / "corrected.json").write_text(json.dumps(content))
    job = open_job([str(tmp_path / "out" / "images")], TrainSettings(), [tmp_path / "corrected.json"])
    assert job.task.classes == ("person", "bicycle", "car", "traffic cone")
    assert job.truth == "the labels in corrected.json, of whose 18 images 17 are model-labelled and unchanged"
    (drive,) = job.drives
    assert sorted(drive.truth(next(drive.source.frames())).boxes.names) == ["car", "person", "traffic cone"]


def test_replay_takes_peoples_labels_and_the_oracles_only_for_classes_that_they_lack(
    store, tmp_path, monkeypatch, drive
):
    content = export(store, tmp_path / "out", "--classes", "car")
    content["categories"].append({"id": 9, "name": "buggy"})
    content["annotations"] = [{**each, "category_id": 9} for each in content["annotations"]]
    images, corrected = tmp_path / "out" / "images", tmp_path / "corrected.json"
    corrected.write_text(json.dumps(content))
    monkeypatch.setattr(labelling, "loaded", lambda _: ColourOracle())
    pictures = labelling.label_pictures(replay_pictures(f"{drive},{images}", f",{corrected}", 60), "")
    seen = {(each.drive == pictures[0].drive, *sorted(each.truth.boxes.names), each.held_out) for each in pictures}
    assert seen == {(True, "car", "person", False), (True, "car", "person", True), (False, "buggy", "person", False)}
    with pytest.raises(InputError, match="undo their corrections"):
        replay_pictures(str(images), "", 60)
    with pytest.raises(InputError, match="one for each drive"):
        replay_pictures(f"{drive},{images}", str(corrected), 60)


def test_only_its_owner_may_read_it(store, tmp_path):
    export(store, tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700
