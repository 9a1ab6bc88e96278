"""What the user gives besides the uploads."""

import json
from dataclasses import replace

import pytest

from tandem.cloud import provided
from tandem.cloud.learning import Material, check_detector
from tandem.cloud.ledger import Window
from tandem.cloud.reporting import report_on
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import read_status
from tandem.core.errors import InputError
from tests.cloud.loop.canned import ids


def test_wrong_backbone_is_refused_before_any_window_is_taken(depot, monkeypatch):
    monkeypatch.setattr(provided, "check_detector", check_detector)
    depot.upload()
    with pytest.raises(InputError, match="backbone no_such_net"):
        depot.run(backbone="no_such_net")
    assert read_status(depot.store).backlog.segments == 3


def test_human_set_with_none_of_the_models_classes_is_refused(depot, drive, drive_labels, tmp_path):
    content = json.loads(drive_labels.read_text())
    content["categories"] = [{**each, "name": f"Klasse {each['id']}"} for each in content["categories"]]
    (tmp_path / "other.json").write_text(json.dumps(content))
    depot.upload()
    with pytest.raises(InputError, match="mark Klasse 1, Klasse 3, and the model detects person, bicycle, car"):
        depot.run(human=str(drive), human_labels=str(tmp_path / "other.json"))


def test_drives_to_replay_and_the_human_set_reach_every_window_and_not_the_store(depot, trainer, drive, drive_labels):
    depot.upload()
    depot.run(replay=str(drive), replay_frames=40, human=str(drive), human_labels=str(drive_labels))
    (material,) = trainer.materials
    assert len(material.earlier) == 20 and all(len(each.truth.boxes) == 2 for each in material.earlier)
    held_out, training = ([each.index for each in material.earlier if each.held_out == kind] for kind in (True, False))
    assert min(held_out) > max(training) + 1
    assert len(material.human) == 90 and len(depot.pictures()) == 24


def test_class_that_the_oracle_lacks_needs_a_drive_to_replay(depot, oracle, bundle_path):
    oracle.classes = ("person",)
    with pytest.raises(InputError, match=r"detects car, bicycle, which the oracle doesn't know.*--replay"):
        depot.run(bundle=str(bundle_path))
    assert not ids(depot)


def test_candidate_that_unlearnt_such_a_class_fails_whatever_the_gate_says(trainer):
    material = Material([], [], [], None, [], None, ())
    outcome = replace(
        trainer(material, CloudSettings(store="-", credentials="-")), agreement={"cone": 0.2, "buggy": None}
    )
    report = report_on(Window(number=1, parts=[], skipped={}), material, outcome, 0)
    assert not report.summary.passed and "cone" in report.summary.reason
    assert "buggy, which the oracle doesn't know, is not judged" in report.gate
