"""highway-env's highway in dense traffic, seen from above, where an action may arrive late."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from highway_env.envs.common.action import action_factory
from highway_env.envs.highway_env import HighwayEnv
from highway_env.vehicle.behavior import IDMVehicle

from tandem.core.errors import InputError
from tandem.lane.camera import Camera
from tandem.lane.road import StraightRoad
from tandem.lane.task import ACROSS_PX, ALONG_PX, DECISION_MS, EPISODE_DECISIONS, STACK, TRAFFIC_STEP_MS, Action, Pixels

CAR_STEP_MS = 20
_BEHIND_M, _AHEAD_M = 25, 90  # traffic exists only this near the car
_REACH_M = (10, 3.6)  # along and across: cars further apart can't touch
_VIDEO_ZOOM = 5
_CONFIG = {
    "lanes_count": 4,
    "vehicles_count": 0,  # they are added as the car nears them
    "vehicles_density": 1.5,
    "policy_frequency": 1000 // DECISION_MS,
    "duration": EPISODE_DECISIONS * DECISION_MS / 1000,
    "reward_speed_range": [15, 30],
    "high_speed_reward": 1.0,
    "collision_reward": -10.0,
    "lane_change_reward": -0.1,
    "right_lane_reward": 0.0,  # so a drive and its mirror image earn the same
    "normalize_reward": False,
}


class Highway(HighwayEnv):  # type: ignore[misc]
    """A Gymnasium environment. The same seed, actions and delays give the same episode."""

    _on_the_way: list[tuple[float, Action]]  # each with the time in ms at which it is due
    _frames: list[Pixels]

    def __init__(self, on_move: Callable[[int], None] = lambda _: None) -> None:
        """`on_move` is told the episode's time in ms whenever all cars have moved, and may `render`."""
        self._on_move = on_move
        super().__init__(_CONFIG, render_mode="rgb_array")

    def step(self, action: int | None, delay_ms: float = 0.0) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        """Drives on until the next decision: the observation, the reward, whether it crashed, whether time is up.

        The action is delivered first. None is no action.
        """
        if action is not None:
            self.deliver(action, delay_ms)
        observation, reward, crashed, is_time_up, info = super().step(action)
        self._lane_changes = 0
        return observation, float(reward), crashed, is_time_up, info

    def deliver(self, action: int, delay_ms: float) -> None:
        """Has an action take effect `delay_ms` after the last observation, which may be in a later step or never.

        Until then the car holds its last lane and speed. An action that a newer one overtakes is dropped.
        """
        if not delay_ms >= 0:
            raise InputError(f"An action can't be {delay_ms} ms late. Give a delay of 0 or more.")
        due_ms = self._now_ms + delay_ms
        self._on_the_way = [each for each in self._on_the_way if each[0] <= due_ms] + [(due_ms, Action(action))]
        self._lane_changes += action in (Action.LEFT, Action.RIGHT)

    def render(self) -> Pixels:
        """What the car sees now, in RGB and large enough for a video."""
        return self._video_camera.picture(self.vehicle)

    def define_spaces(self) -> None:
        """The observation has the shape and order of highway-env's `GrayscaleObservation`."""
        self.action_type = action_factory(self, self.config["action"])
        self.action_space = self.action_type.space()
        self.observation_space = Box(0, 255, (STACK, ALONG_PX, ACROSS_PX), np.uint8)
        self.observation_type = self

    def observe(self) -> Pixels:
        """Adds a frame to the stack, as `reset` and `step` do. An episode's first frame fills it."""
        frame = self._camera.frame(self.vehicle)
        self._frames = [*self._frames[1:], frame] if self._frames else [frame] * STACK
        return np.ascontiguousarray(self._frames)

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self.road)

    @cached_property
    def _video_camera(self) -> Camera:
        return Camera(self.road, _VIDEO_ZOOM)

    def _reset(self) -> None:
        self._now_ms = self._lane_changes = 0
        self._on_the_way = []
        self._frames = []
        self.road = StraightRoad(self.config["lanes_count"], self.np_random)
        self._create_vehicles()
        self._renew_traffic()

    def _renew_traffic(self) -> None:
        x_m = self.vehicle.position[0]
        cars = self.road.vehicles = [car for car in self.road.vehicles if car.position[0] > x_m - _BEHIND_M]
        while max(car.position[0] for car in cars) < x_m + _AHEAD_M:
            cars.append(IDMVehicle.create_random(self.road, spacing=1 / self.config["vehicles_density"]))
            cars[-1].randomize_behavior()

    def _simulate(self, action: Any = None) -> None:
        traffic = [car for car in self.road.vehicles if car is not self.vehicle]
        for elapsed_ms in range(0, DECISION_MS, TRAFFIC_STEP_MS):
            for car in traffic:
                is_steering = abs(car.heading) > 0.005 or car.lane_index != car.target_lane_index
                if elapsed_ms == 0 or is_steering:
                    car.act()
            for _ in range(TRAFFIC_STEP_MS // CAR_STEP_MS):
                self._move_car()
            for car in traffic:
                car.step(TRAFFIC_STEP_MS / 1000)
                along_m, across_m = (car.position - self.vehicle.position).tolist()
                if abs(along_m) < _REACH_M[0] and abs(across_m) < _REACH_M[1]:
                    self.vehicle.handle_collisions(car)
            self._on_move(self._now_ms)
            if self.vehicle.crashed:
                return
        self._renew_traffic()

    def _move_car(self) -> None:
        while self._on_the_way and self._on_the_way[0][0] <= self._now_ms:
            self.action_type.act(self._on_the_way.pop(0)[1])
        self.vehicle.act()
        self.vehicle.step(CAR_STEP_MS / 1000)
        self._now_ms += CAR_STEP_MS

    def _rewards(self, action: Any) -> dict[str, float]:
        return {**super()._rewards(action), "lane_change_reward": float(self._lane_changes)}
