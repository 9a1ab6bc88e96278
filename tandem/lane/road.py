"""highway-env's road, with its searches cut short for lanes that run straight along x."""

from typing import Any

from highway_env.road.lane import StraightLane
from highway_env.road.road import LaneIndex, Road, RoadNetwork

LANE_WIDTH_M = StraightLane.DEFAULT_WIDTH
_IN_LANE_M = LANE_WIDTH_M / 2 + 1  # a car this near a lane's centre line counts as in that lane


class _Lane(StraightLane):  # type: ignore[misc]
    def local_coordinates(self, position: Any) -> tuple[float, float]:
        return position.item(0), position.item(1) - self.start.item(1)


class _Network(RoadNetwork):  # type: ignore[misc]
    def get_closest_lane_index(self, position: Any, heading: float | None = None) -> LaneIndex:
        return "0", "1", min(max(round(position.item(1) / LANE_WIDTH_M), 0), len(self.graph["0"]["1"]) - 1)


class StraightRoad(Road):  # type: ignore[misc]
    """Gives the same answers as `Road` on a straight network."""

    def __init__(self, lanes: int, random: Any) -> None:
        network = _Network()
        for lane in RoadNetwork.straight_road_network(lanes).lanes_list():
            quick = _Lane(lane.start, lane.end, line_types=lane.line_types, speed_limit=lane.speed_limit)
            network.add_lane("0", "1", quick)
        super().__init__(network, np_random=random)

    def neighbour_vehicles(self, vehicle: Any, lane_index: Any = None) -> tuple[Any, Any]:
        """The nearest cars ahead and behind, in that lane or else in the vehicle's own. None where there is none."""
        x_m, centre_m = vehicle.position.item(0), (lane_index or vehicle.lane_index)[2] * LANE_WIDTH_M
        ahead, behind, ahead_m, behind_m = None, None, float("inf"), -float("inf")
        for other in self.vehicles:
            other_x_m, other_y_m = other.position.tolist()
            if other is vehicle or abs(other_y_m - centre_m) > _IN_LANE_M:
                continue
            if x_m <= other_x_m <= ahead_m:
                ahead, ahead_m = other, other_x_m
            elif behind_m < other_x_m < x_m:
                behind, behind_m = other, other_x_m
        return ahead, behind
