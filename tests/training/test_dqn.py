import numpy as np
import torch

from tandem.lane.experience import Transitions, record
from tandem.lane.task import Action
from tandem.models.lane_policy import VALUES, new_lane_policy
from tandem.training.dqn import DqnSettings, action_values, td_errors, train_dqn


def test_the_online_network_picks_the_next_action_and_the_target_values_it():
    pictures = np.zeros((2, 1), np.uint8)
    batch = Transitions(pictures, np.array([0, 1]), np.float32([1, -10]), np.float32([0.5, 0]), pictures)
    errors = td_errors(lambda _: torch.tensor([[2.0, 3.0]] * 2), lambda _: torch.tensor([[8.0, 4.0]] * 2), batch)
    assert errors.tolist() == [2 - (1 + 0.5 * 4), 3 + 10]


def test_a_short_training_corrects_a_copy_of_a_network_that_overrates_every_action():
    torch.manual_seed(0)
    start = new_lane_policy()
    torch.nn.init.constant_(start.blocks[VALUES][-1].value.bias, 5)
    settings = DqnSettings(gamma=0.5, decisions=60, warm_up=0, batch=4, target_rate=0.5, bfloat16=False)
    *_, last = train_dqn(settings, start)
    experience = record(lambda _: Action.KEEP, 1, [0], epsilon=0)
    batch = experience.transitions(experience.rows[:4], settings.gamma, settings.lookahead)
    before, after = (
        td_errors(values, values, batch).abs().mean() for values in map(action_values, (start, last.model))
    )
    assert last.decisions >= 60 and after < 0.8 * before
