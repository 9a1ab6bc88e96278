"""The ring road, and the steering that keeps the shuttle in its lane."""

import math

RING_RADIUS_M = 56.0  # of the centre line, round the origin
SHUTTLE_LANE_M = 4.7  # outwards from the centre line; anticlockwise traffic has the outer half
_LOOK_AHEAD_M = 8.0


def place(angle: float, offset_m: float) -> tuple[float, float]:
    """The x and y of the point at that angle round the ring, and that far outwards from its centre line."""
    return (RING_RADIUS_M + offset_m) * math.cos(angle), (RING_RADIUS_M + offset_m) * math.sin(angle)


def turn_rate(x_m: float, y_m: float, yaw: float, speed_mps: float) -> float:
    """Radians a second, by pure pursuit of a point ahead in the shuttle's lane."""
    ahead = math.atan2(y_m, x_m) + _LOOK_AHEAD_M / (RING_RADIUS_M + SHUTTLE_LANE_M)
    goal_x, goal_y = place(ahead, SHUTTLE_LANE_M)
    bearing = math.atan2(goal_y - y_m, goal_x - x_m) - yaw
    return 2 * speed_mps * math.sin(bearing) / math.hypot(goal_x - x_m, goal_y - y_m)
