"""What a driving policy sees and does, and which episodes serve which purpose."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Policy = Callable[[Pixels], int]  # from an observation to an Action

STACK, ALONG_PX, ACROSS_PX = 4, 128, 64  # an observation's shape: frames, oldest first; rear to front; left to right
DECISION_MS = 500
TRAFFIC_STEP_MS = 100
EPISODE_DECISIONS = 60

TRAINING_SEEDS = range(900_000)
VALIDATION_SEEDS = range(900_000, 1_000_000)
TEST_SEEDS = range(1_000_000, 2_000_000)


class Action(IntEnum):
    """highway-env's meta-actions. Each but KEEP moves the lane or the speed that the car's controller holds."""

    LEFT = 0
    KEEP = 1
    RIGHT = 2
    FASTER = 3
    SLOWER = 4


MIRRORED = np.array([Action.RIGHT, Action.KEEP, Action.LEFT, Action.FASTER, Action.SLOWER])  # by action
