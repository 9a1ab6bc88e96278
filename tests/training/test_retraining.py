import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from tandem.bundle.folder import Bundle, digest, read_part
from tandem.bundle.manifest import Calibration
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.core.strategy import Strategy
from tandem.runtime.model import Model
from tandem.scoring.truth import Truth
from tandem.training import retraining
from tandem.training.course import TRUNK_CROPS, failed_splits
from tandem.training.detection_exam import DetectionExam
from tandem.training.frames import Example
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import mixed, retrain
from tests.synthetic import CLASSES, scene

NAMES = tuple(CLASSES.values())


def route(swapped=False):
    """The synthetic drive. With its colours swapped, the trained model takes cars for people."""
    examples = []
    for index in range(0, 90, 3):
        image, boxes = scene(index)
        xyxy = np.array([[x, y, x + w, y + h] for _, (x, y, w, h) in boxes], np.float32)
        found = Detections(xyxy, np.ones(2, np.float32), np.array([1, 0]), NAMES)
        frame = Frame(index, image[..., ::-1].copy() if swapped else image, index * 66_000_000)
        examples.append(Example(int(swapped), frame, Truth(found, np.zeros(2, bool)), validates=index % 15 == 6))
    return examples


def accuracy(bundle, examples):
    exam = DetectionExam([each for each in examples if each.validates], "")
    return exam.accuracy(list(map(Model(bundle).detect, exam.images())))[0]


def with_profile(bundle, rows):
    part = bundle.profile.model_copy(update={"strategies": rows}).model_dump_json().encode()
    return bundle.changed([part], profile=digest(part))


@pytest.fixture(scope="module")
def parent(bundle_path):
    """A mature bundle, with a graph, codec, strategy and weight that retraining knows nothing of."""
    bundle = Bundle.open(bundle_path)
    manifest = bundle.manifest
    weights = safetensors.torch.load(read_part(bundle_path, manifest.weights)) | {"other.weight": torch.ones(3)}
    weights = safetensors.torch.save(weights)
    bundle = bundle.changed(
        [weights],
        weights=digest(weights),
        graphs={**manifest.graphs, "other": manifest.graphs["stage3"]},
        codecs={**manifest.codecs, "other": manifest.codecs["split2-r1"]},
        strategies=(*manifest.strategies, Strategy("other", "split", "exit1", "other", "other")),
        calibration={**manifest.calibration, "other": Calibration(bias=0.25)},
        origin={**manifest.origin, TRUNK_CROPS: "100000"},
    )
    return with_profile(bundle, {**bundle.profile.strategies, "other": bundle.profile.strategies["split2-r1"]})


@pytest.fixture(scope="module")
def routine(parent):
    settings = RetrainSettings(steps=80, batch=8, pace=1, whole_updates="never")
    return pickle.loads(
        pickle.dumps(retrain(parent, parent.manifest.task, route(True), route(), settings, "made up", 0))
    )


def test_a_routine_update_learns_the_new_route_and_keeps_the_old(parent, routine):
    before = accuracy(parent, route(True))  # it trains by the clock, and may know the new route well already
    assert accuracy(routine, route(True)) >= max(0.7, min(before + 0.1, (before + 1) / 2))
    assert accuracy(routine, route()) > 0.7


def test_a_routine_update_sends_only_exits_and_a_profile_in_under_a_megabyte(parent, routine, tmp_path):
    changed = routine.manifest.vehicle_parts() - parent.manifest.vehicle_parts()
    exits = {routine.manifest.graphs[f"exit{number}"].part for number in (1, 2, 3)}
    assert changed == exits | {routine.manifest.profile} and sum(len(routine.parts[each]) for each in changed) < 950_000
    before, after = (safetensors.torch.load(each.parts[each.manifest.weights]) for each in (parent, routine))
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert moved and all(".exit" in name or ".decoder." in name for name in moved)
    assert routine.parts.keys() == {*routine.manifest.parts(), routine.manifest.weights}
    routine.save(tmp_path / "bundle")


def test_a_routine_update_measures_its_own_strategies_and_carries_over_the_others(parent, routine):
    for name in parent.manifest.calibration:
        assert (routine.manifest.calibration[name] == parent.manifest.calibration[name]) == (name == "other")
        assert (routine.profile.strategies[name] == parent.profile.strategies[name]) == (name == "other")
    assert routine.manifest.graphs["other"] == parent.manifest.graphs["other"]
    assert routine.manifest.codecs == parent.manifest.codecs


def test_the_profile_is_what_the_calibrated_bundle_gives(routine):
    measured = routine.profile.strategies[Model(routine).default_strategy.name].accuracy
    assert accuracy(routine, route(True) + route()) == pytest.approx(measured, abs=0.02)


def test_a_first_bundle_from_stills_codes_video_by_its_changes(parent):
    examples = [replace(each, validates=number == 1) for number, each in enumerate(route())]
    model = Model(retrain(None, parent.manifest.task, examples, [], RetrainSettings(steps=2, batch=4), "drawn", 0))
    strategy, streams = model.manifest.strategy("split1-r4"), model.streams()
    key, *later = (model.begin(scene(index)[0], streams).through_codec(strategy) for index in (0, 0, 1))
    assert later[0][1] < 0.8 * key[1]
    assert np.array_equal(later[1][0], model.begin(scene(1)[0]).through_codec(strategy)[0])


def test_a_new_class_takes_a_whole_update_which_drops_what_read_the_old_trunk(parent):
    task = parent.manifest.task.model_copy(update={"classes": (*NAMES, "forklift"), "class_ids": (1, 3, 4)})
    few = [replace(each, validates=number == 1) for number, each in enumerate(route()[:3])]
    bundle = retrain(parent, task, few, [], RetrainSettings(steps=2, batch=4, whole_updates="never"), "made up", 0)
    assert bundle.manifest.origin["update"] == "whole" and bundle.manifest.task == task
    assert "other" not in {*bundle.manifest.graphs, *bundle.manifest.codecs, *bundle.profile.strategies}
    assert "other.weight" not in safetensors.torch.load(bundle.parts[bundle.manifest.weights])


@pytest.mark.parametrize(
    ("crops", "changes", "update"),
    [
        ("100", {}, "whole"),
        ("100", {"whole_updates": "never"}, "routine"),
        ("100000", {"poor_ap50": 1, "whole_gain": 1}, "routine"),
        ("100000", {"whole_updates": "always"}, "whole"),
    ],
)
def test_the_trunk_changes_only_when_it_is_young_or_asked_to_or_pays(parent, monkeypatch, crops, changes, update):
    courses = []
    monkeypatch.setattr(retraining.Course, "finish", lambda course, *_: courses.append(course) or parent)
    start = parent.changed(origin={**parent.manifest.origin, TRUNK_CROPS: crops})
    settings = RetrainSettings(steps=3, batch=4, **changes)
    assert retrain(start, start.manifest.task, route(True), [], settings, "", 0).manifest.origin["update"] == update
    before, after = safetensors.torch.load(parent.parts[parent.manifest.weights]), courses[0].model.state_dict()
    same = all(torch.equal(before[f"model.{name}"], each.cpu()) for name, each in after.items() if ".stage" in name)
    assert same == (update == "routine")


def test_a_window_with_nothing_held_out_is_refused(parent):
    with pytest.raises(InputError, match="Wait for more video"):
        retrain(parent, parent.manifest.task, route()[:2], [], RetrainSettings(), "", 10)


@pytest.mark.parametrize(("fresh", "old", "share"), [(24, 24, 0.5), (2, 24, 0.5), (24, 12, 0.5), (24, 1, 4 / 28)])
def test_replay_gets_its_share_and_held_out_frames_get_none(fresh, old, share):
    new, replay = (sorted(route(each), key=lambda each: not each.validates) for each in (True, False))
    training = mixed(new[: 6 + fresh], replay[: 6 + old], 0.5)
    assert not any(each.validates for each in training)
    assert len({id(each) for each in training}) == fresh + old
    assert np.mean([each.drive == 0 for each in training]) == pytest.approx(share)


def test_a_split_that_finds_nothing_at_any_rate_is_named(parent):
    def with_useless(prefix):
        rows = parent.profile.strategies.items()
        accuracies = {name: 0.01 if name.startswith(prefix) else 0.8 for name, _ in rows}
        return with_profile(parent, {name: row.model_copy(update={"accuracy": accuracies[name]}) for name, row in rows})

    assert failed_splits(with_useless("split1")) == ["stage1"]
    assert failed_splits(with_useless("split1-r1")) == []


def test_an_update_that_spoils_the_old_route_goes_back_towards_its_parent(parent, monkeypatch):
    def spoil(course, *_):
        course.model.blocks["exit3"].predict.bias.data[-8:] += 0.7  # twice as wide and high

    monkeypatch.setattr(retraining.Course, "fit_exits", spoil)
    settings = RetrainSettings(steps=2, batch=4, whole_updates="never")
    child = retrain(parent, parent.manifest.task, route(), route(), settings, "drawn", 0)
    before, after = (safetensors.torch.load(each.parts[each.manifest.weights]) for each in (parent, child))
    name = "model.blocks.exit3.predict.bias"
    assert torch.allclose(after[name][-8:] - before[name][-8:], torch.tensor(0.4 * 0.7))
