"""Who is in the town, and where. All keep to circles round the origin, so a place is known for any time."""

import math
from dataclasses import dataclass

import numpy as np

from tandem.gazebo.meshes import MESHES
from tandem.gazebo.route import RING_RADIUS_M, place

PAINTS = (
    (0.45, 0.02, 0.02),
    (0.03, 0.1, 0.35),
    (0.8, 0.8, 0.8),
    (0.3, 0.32, 0.35),
    (0.04, 0.04, 0.05),
    (0.7, 0.4, 0.03),
)
_CARS, _PEOPLE = (tuple(name for name, each in MESHES.items() if each.label == label) for label in (3, 1))
_MOVING = (*_CARS[:3], "cityBus", *_CARS[3:], "truck")
_PARKED = (*_CARS, "yamaha-yzr-r6", *_CARS[:3], "truck")
# Metres outwards from the centre line, speed anticlockwise, how many, and of which meshes.
_LANES = (
    (1.6, 8.0, 8, _MOVING),
    (-1.8, -7.0, 9, _MOVING),
    (7.9, 0.0, 20, _PARKED),
    (-4.5, 0.0, 14, _CARS),
    (10.4, 1.3, 17, _PEOPLE),
    (11.3, -1.2, 17, _PEOPLE),
    (9.65, 0.0, 18, (*_PEOPLE[:3], "bicycle", *_PEOPLE[3:])),
    (-7.2, -1.3, 10, _PEOPLE),
)


@dataclass(frozen=True)
class RoadUser:
    """A vehicle or a person."""

    mesh: str
    paint: int  # of PAINTS
    angle: float  # round the ring, at time 0
    offset_m: float
    speed_mps: float  # anticlockwise

    @property
    def turn_rate(self) -> float:
        """Radians a second."""
        return self.speed_mps / (RING_RADIUS_M + self.offset_m)

    def pose(self, time_s: float) -> tuple[float, float, float]:
        """Its x, y and yaw."""
        angle = self.angle + self.turn_rate * time_s
        return *place(angle, self.offset_m), angle + math.copysign(math.pi / 2, self.speed_mps or self.offset_m)


def road_users() -> list[RoadUser]:
    """The same ones every time."""
    random = np.random.default_rng(1)
    return [
        RoadUser(
            meshes[number % len(meshes)],
            int(random.integers(len(PAINTS))),
            math.tau * (number + random.uniform(0.15, 0.8)) / count,
            offset_m,
            speed_mps,
        )
        for offset_m, speed_mps, count, meshes in _LANES
        for number in range(count)
    ]
