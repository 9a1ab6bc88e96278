"""Commands on bags."""

import json
import os
import subprocess
import sys

import pytest

from tandem.cli.arguments import named_inputs
from tandem.cloud.drives import human_pictures
from tandem.core.errors import InputError
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source
from tandem.training.job import open_job
from tandem.training.settings import TrainSettings
from tests.cli.test_scoring_commands import run  # noqa: F401
from tests.sources.bags import boxes, compressed, drive_messages, raw, write_bag
from tests.synthetic import FRAMES, scene

# ruff: noqa: F811


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    front = drive_messages(range(FRAMES), "/front/image", truth="/front/truth")
    rear = drive_messages(range(3), "/rear/image", compressed)
    return write_bag(tmp_path_factory.mktemp("bags") / "drive", [*front, *rear], packing="STORAGE")


def test_detect_reads_the_chosen_topic(run, bag, bundle_path):
    assert "several cameras" in run("detect", bag, "--bundle", bundle_path, "--out", "a.json", fails=True)
    assert "in 3 frames" in run("detect", bag, "--topic", "/rear/image", "--bundle", bundle_path, "--out", "a.json")
    assert "in 3 frames" in run("detect", f"{bag}:/rear/image", "--bundle", bundle_path, "--out", "a.mp4")


def test_a_topic_goes_to_each_bag_that_names_none(bag, drive):
    names = named_inputs([str(drive), str(bag), f"{bag}:/rear/image"], "/front/image")
    assert [open_source(each).count() for each in names] == [FRAMES, FRAMES, 3]
    with pytest.raises(InputError, match="no INPUT is a ROS 2 bag"):
        named_inputs([str(drive)], "/front/image")


def test_a_truth_topic_scores_as_the_same_coco_labels_do(run, tmp_path, bag, bundle_path, drive_labels):
    command = ["eval", f"{bag}:/front/image", "--bundle", bundle_path, "--max-frames", 6, "--json"]
    assert "Truth: the topic /front/truth" in run(*command, "topic.json")
    run(*command, "coco.json", "--labels", drive_labels)
    by_topic, by_file = (json.loads((tmp_path / name).read_text()) for name in ("topic.json", "coco.json"))
    assert by_topic["strategies"] == by_file["strategies"] and by_topic["class_boxes"] == {"person": 6, "car": 6}


def test_eval_gives_the_same_figures_on_every_run(tmp_path, bag, bundle_path):
    for seed in "12":
        options = ["--bundle", bundle_path, "--max-frames", "4", "--threads", seed, "--json", tmp_path / seed]
        command = [sys.executable, "-m", "tandem", "eval", f"{bag}:/front/image", *options]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": seed})
    assert (tmp_path / "1").read_text() == (tmp_path / "2").read_text()


def test_eval_fails_with_its_own_status_below_the_least_ap(run, tmp_path, bundle_path):
    wrong = [("/image", 1, raw(scene(0)[0], 1)), ("/labels", 1, boxes([("car", [200, 5, 40, 20])], 1))]
    command = ["eval", write_bag(tmp_path / "wrong", wrong), "--bundle", bundle_path, "--truth-topic", "labels"]
    assert run(*command, "--min-ap50", 0.5, "--json", "scores.json", fails=True) == 3
    assert json.loads((tmp_path / "scores.json").read_text())["frames"] == 1
    assert "Passed" in run(*command, "--min-ap50", 0)
    assert "would destroy" in run(*command, "--json", "wrong/metadata.yaml", fails=True)


def test_truth_is_paired_by_stamp_and_in_order_where_stamps_repeat(tmp_path, caplog):
    images = [("/image", at, raw(scene(0)[0], stamp)) for at, stamp in enumerate([10, 11, 10, 11])]
    truths = [("/truth", at, boxes([("car", [at, 0, 9, 9])], stamp)) for at, stamp in enumerate([11, 10, 11])]
    bag = write_bag(tmp_path / "loop", images + truths)
    source, labels = open_source(bag), read_labels(bag)
    frames = source.frames(labels.indices(source))
    assert {each.index: labels.truth(source, each).boxes.xyxy[0, 0] for each in frames} == {0: 1, 1: 0, 3: 2}
    assert "truth for 3 of the 4 frames" in caplog.text
    with pytest.raises(InputError, match="Publish the truth with its image's header"):
        labels.indices(open_source(write_bag(tmp_path / "other", drive_messages([0]))))


def test_training_and_the_clouds_gate_take_a_bag_with_its_truth(bag):
    job = open_job(named_inputs([str(bag)], "/front/image"), TrainSettings(), [bag])
    assert job.task.classes == ("car", "person") and job.truth == "the topic /front/truth"
    assert len(human_pictures(f"{bag}:/rear/image", str(bag))) == 3
