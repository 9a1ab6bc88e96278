"""A policy's bundle in the runtime, and in the commands that were made for detectors."""

import sys

import numpy as np
import pytest

import tandem
from tandem.bundle.manifest import JpegCodec, TaskSpec
from tandem.cli.main import main
from tandem.core.errors import InputError, PayloadError
from tandem.models.lane_policy import greedy, trained_lane_policy
from tandem.studies.lane.launching import lane_bundle, thinnest_split
from tandem.updates import known_frame
from tests.lane.small_policy import write_small_policy


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "bundle"
    observations = write_small_policy(path)
    return path, tandem.load(path, threads=1), observations


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["tandem", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return f"{ending.value.code} {' '.join(''.join(capsys.readouterr()).split())}"

    return run


def test_it_acts_as_torch_does_in_either_layout_and_through_a_png(policy):
    _, model, observations = policy
    in_torch = greedy(trained_lane_policy())
    assert np.mean([model.run(each).action == in_torch(each) for each in observations]) > 0.9
    decision = model.run(observations[9])
    assert decision == model.run(observations[9].transpose(1, 2, 0)) == model.run(observations[9], "png")
    assert decision.name == decision.actions[np.argmax(decision.values)]
    known_frame.check(model, known_frame.record(model))


@pytest.mark.parametrize("image", [np.zeros((128, 64, 3), np.uint8), np.zeros((4, 128, 64)), None])
def test_any_other_observation_is_refused_and_never_resized(policy, image):
    with pytest.raises(InputError, match=r"uint8 array of shape \(4, 128, 64\) or \(128, 64, 4\)"):
        policy[1].run(image)


@pytest.mark.parametrize("reply", [b"", bytes(24), np.array([0, 0, np.nan, 0, 0], "<f4").tobytes()])
def test_a_malformed_reply_is_no_action(policy, reply):
    with pytest.raises(PayloadError):
        policy[1].task.answer(reply, (64, 128))


def test_only_a_policy_stores_its_channels_and_it_has_no_jpeg(policy):
    assert "channels" not in TaskSpec(kind="detect", classes=("a",), class_ids=(0,), width=8, height=8).model_dump()
    bundle = policy[1].bundle
    with pytest.raises(ValueError, match="three channels"):
        bundle.changed(codecs=bundle.manifest.codecs | {"jpeg": JpegCodec(quality=50)})


def test_info_shows_it_and_the_commands_for_boxes_refuse_it(policy, command, drive, tmp_path):
    path, out, trace = policy[0], tmp_path / "out.json", tmp_path / "trace"
    trace.write_text("10\n20\n")
    assert "act, at 64x128 in 4 channels Actions: left, keep" in command("info", path)
    for words in (["detect", "--out", out], ["eval"], ["replay", "--trace", trace]):
        assert "is to act" in command(*words, drive, "--bundle", path)
    assert not out.exists()


def test_the_highway_takes_only_a_policy_and_offloads_it(policy, bundle_path):
    assert policy[1].manifest.strategy(thinnest_split(lane_bundle(str(policy[0]), ""))).kind != "local"
    with pytest.raises(InputError, match="is to detect"):
        lane_bundle(str(bundle_path), "")
