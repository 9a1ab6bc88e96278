"""The policy's autoencoders: how they train, how they are chosen, and the bundle that ships."""

import numpy as np
import pytest
import torch

from tandem.lane.episodes import evaluate
from tandem.lane.experience import record
from tandem.lane.task import TEST_SEEDS, TRAINING_SEEDS
from tandem.models.autoencoders import Design
from tandem.models.lane_policy import greedy, trained_lane_policy
from tandem.runtime.model import Model
from tandem.studies.lane.compressors import SplitPolicy, read_compressors, save_compressors
from tandem.studies.lane.driving import Highways
from tandem.studies.lane.measured_policy import LOSSES, MeasuredPolicy
from tandem.studies.lane.policy_bundle import COMPRESSORS, shipped_bundle
from tandem.studies.lane.retrain_settings import LaneRetrainSettings
from tandem.studies.lane.retraining import ladder
from tandem.studies.lane.searching import Trials
from tandem.studies.measured import SHIPPED
from tandem.training.dqn import DqnSettings, action_values
from tandem.training.policy_autoencoders import cache, fit_by_dqn_loss, fit_by_reconstruction, fit_for_coding

SMALL = Design((1, 8), (3.0, 3.0), encoder_width=0, decoder_width=8)


@pytest.fixture(scope="module")
def model():
    return trained_lane_policy()


@pytest.fixture(scope="module")
def drives(model):
    return record(greedy(model), 60, TRAINING_SEEDS, epsilon=0.1)


@pytest.fixture(scope="module")
def cached(model, drives):
    return cache(model, drives, DqnSettings())


def trained(fit, model, cached, steps):
    torch.manual_seed(0)
    return fit(model, "conv6", cached, SMALL, (step / steps for step in range(steps)))


def test_episodes_driven_side_by_side_earn_what_they_do_alone(model):
    together, alone = Highways().drive(action_values(model), TEST_SEEDS[:3]), evaluate(greedy(model), TEST_SEEDS[:3])
    assert together.rewards == pytest.approx(alone.rewards, abs=1e-3)
    assert together.crashes == alone.crashes


@pytest.mark.parametrize("fit", [fit_by_dqn_loss, fit_by_reconstruction, fit_for_coding])
def test_each_loss_falls_while_the_policy_stays_frozen(fit, model, cached):
    def error(bank):
        features = cached.features["conv6"].float()
        latents = bank.encode(features)
        restored = bank.decode(bank.rounded(latents) if fit is fit_for_coding else latents)[:: len(bank.used)]
        values = model({"conv6": restored}, ["q_values"])["q_values"]
        errors = {
            fit_by_dqn_loss: values.gather(1, cached.actions) - cached.targets,
            fit_by_reconstruction: restored - features,
            fit_for_coding: values.softmax(1) - cached.values.softmax(1),
        }[fit]
        return errors.square().mean()

    assert error(trained(fit, model, cached, 60)) < error(trained(fit, model, cached, 0))
    assert all(map(torch.equal, model.parameters(), trained_lane_policy().parameters()))


def test_a_saved_compressor_gives_the_same_values_and_bytes(model, drives, cached, tmp_path):
    _, made = ladder(trained(fit_for_coding, model, cached, 2), "conv6", "coded", cached)
    save_compressors({"conv6-coded": made}, tmp_path / COMPRESSORS)
    before, after = (SplitPolicy(model, each) for each in (made, *read_compressors(tmp_path / COMPRESSORS).values()))
    observations = drives.observations(drives.rows[:8])
    assert torch.allclose(before(observations), after(observations), atol=1e-4)
    assert before.sizes == after.sizes


def test_the_search_says_so_when_no_candidate_keeps_the_reward(model, cached):
    compressors = list(ladder(trained(fit_by_reconstruction, model, cached, 0), "conv6", "dqn", cached))
    for each in compressors:
        each.encoder.linear.weight.zero_()
    tried, last = Trials(model, LaneRetrainSettings(validation_episodes=3)).search(compressors, "dqn")
    assert [(each.channels, each.bytes, each.is_chosen) for each in tried] == [(1, 32, False), (8, 256, False)]
    assert last is compressors[-1]


def test_each_shipped_choice_is_the_first_to_keep_the_reward_over_all_validation_episodes():
    policy = MeasuredPolicy.open()
    for each in policy.candidates:
        assert each.is_chosen == (each.validation.share_of(policy.unsplit_validation).mean >= policy.threshold)
        if each.is_chosen:
            assert len(each.validation.rewards) == len(policy.unsplit_validation.rewards)
            assert each is policy.last_tried(each.split, each.loss)
    assert all(policy.last_tried(split, loss).test for split in policy.splits for loss in LOSSES)


def test_the_shipped_bundle_decides_as_the_compressors_that_were_driven(model, drives):
    running, observations = Model(shipped_bundle(), threads=1), drives.observations(drives.rows[:40:8])
    assert running.manifest.codecs == MeasuredPolicy.open().manifest.codecs
    compressors = read_compressors(SHIPPED / COMPRESSORS)
    splits = {name: SplitPolicy(model, compressors[name]) for name in ("conv1-coded", "conv6-dqn")}
    for name, values in (splits | {"png": action_values(model)}).items():
        given = [running.run(each, name).values for each in observations]
        assert np.abs(given - values(observations).numpy()).mean() < 0.2
