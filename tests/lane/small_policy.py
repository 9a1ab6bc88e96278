import numpy as np
import torch
from torch import nn

from tandem.lane.environment import Highway
from tandem.lane.episodes import drive
from tandem.lane.task import Action
from tandem.models.lane_policy import greedy, trained_lane_policy
from tandem.training.own_model import split_network


def write_small_policy(path):
    """The shipped network as a user's own, with a bottleneck that has barely trained. Gives its examples."""
    model, seen = trained_lane_policy(), []
    drive(Highway(), lambda observation: seen.append(observation) or greedy(model)(observation), 900_000)
    network, actions = nn.Sequential(*model.blocks.values()), [each.name.lower() for each in Action]
    split_network(network, torch.tensor(np.stack(seen)).float(), path, actions=actions, after="5", std=1 / 255, steps=1)
    return seen
