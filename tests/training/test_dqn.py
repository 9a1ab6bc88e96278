import numpy as np
import torch

from tandem.lane.experience import Transitions, record
from tandem.lane.task import Action
from tandem.models.lane_policy import new_lane_policy
from tandem.training.dqn import DqnSettings, action_values, td_errors, train_dqn


def test_the_online_network_picks_the_next_action_and_the_target_values_it():
    pictures = np.zeros((2, 1), np.uint8)
    batch = Transitions(pictures, np.array([0, 1]), np.float32([1, -10]), np.float32([0.5, 0]), pictures)
    errors = td_errors(lambda _: torch.tensor([[2.0, 3.0]] * 2), lambda _: torch.tensor([[8.0, 4.0]] * 2), batch)
    assert errors.tolist() == [2 - (1 + 0.5 * 4), 3 + 10]


def test_a_short_training_learns_that_driving_pays():
    settings = DqnSettings(
        decisions=60, warm_up=0, decisions_per_update=3, crash_cost=0, batch=4, target_rate=0.5, bfloat16=False
    )
    *_, last = train_dqn(settings)
    experience = record(lambda _: Action.KEEP, 1, [0], epsilon=0)
    seen = experience.observations(experience.rows[:4])
    torch.manual_seed(settings.seed)
    assert last.decisions >= 60
    assert action_values(last.model)(seen).mean() > action_values(new_lane_policy())(seen).mean() + 0.3
