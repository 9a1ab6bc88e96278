"""What stands still along the ring road: its surface, pavements, houses, parks, trees and lamps."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tandem.core.frame import Image
from tandem.gazebo import textures
from tandem.gazebo.route import RING_RADIUS_M, place
from tandem.gazebo.shapes import Surface

KERB_M = 0.12
_PAVEMENT_M = 4.0
_FLOOR_M = 3.3
_STEPS = 60  # round the ring; each is one dash of the lane line
_PARKS = {1: ((1.5, 2.1), (4.3, 4.7)), -1: ((0.5, 1.1), (2.9, 3.8), (5.2, 5.6))}  # angles, outside and inside
_CROSSINGS = (0.42, 1.8, 3.3, 4.5)

_Point = tuple[float, float, float]


def pictures() -> dict[str, tuple[Image, Image | None]]:
    """Each material's texture, and what it gives off at dusk."""
    lamp = textures.mottled((200, 235, 250), 0.0)
    return {
        "road": (textures.road(), None),
        "paving": (textures.paving(), None),
        "paint": (textures.mottled((210, 210, 210), 0.03), None),
        "grass": (textures.mottled((62, 122, 88), 0.06), None),
        "leaves": (textures.mottled((48, 108, 70), 0.17), None),
        "post": (textures.mottled((58, 66, 76), 0.08), None),
        "lamp": (lamp, lamp),
        **{f"front{style}": textures.front(style) for style in range(textures.FRONTS)},
    }


def surfaces() -> dict[str, Surface]:
    """All of the scenery, as one surface for each material."""
    town = _Town()
    inner_m, outer_m = textures.ROAD_EDGES_M
    for start, end in pairwise(np.linspace(0, math.tau, _STEPS + 1)):
        town.strip("road", start, end, inner_m, outer_m, 0.0)
        for low_m, high_m in ((inner_m - _PAVEMENT_M, inner_m), (outer_m, outer_m + _PAVEMENT_M)):
            town.strip("paving", start, end, low_m, high_m, KERB_M, (1.0, 2.0))
        town.strip("grass", start, end, -RING_RADIUS_M + 1, inner_m - _PAVEMENT_M, KERB_M, (6.0, 1.0))
        town.strip("grass", start, end, outer_m + _PAVEMENT_M, 70.0, KERB_M, (6.0, 1.0))
        town.wall("paint", place(start, inner_m), place(end, inner_m), 0.0, KERB_M)
        town.wall("paint", place(end, outer_m), place(start, outer_m), 0.0, KERB_M)
    for angle in _CROSSINGS:
        for offset_m in np.arange(inner_m + 0.4, outer_m - 0.5, 1.1):
            town.strip("paint", angle, angle + 0.055, offset_m, offset_m + 0.55, 0.02)
    for side, kerb_m in ((-1, inner_m), (1, outer_m)):
        town.row(side, kerb_m + side * _PAVEMENT_M)
        for number, angle in enumerate(np.linspace(0.1, 0.1 + math.tau, 24, endpoint=False)):
            (town.lamp if number % 2 else town.tree)(*place(angle, kerb_m + side * 0.5))
    return town.finished()


class _Town:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._quads: dict[str, list[tuple[Sequence[_Point], tuple[float, float]]]] = defaultdict(list)

    def finished(self) -> dict[str, Surface]:
        halves, unit = [0, 1, 2, 0, 2, 3], np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        return {
            name: Surface(
                np.array([corners for corners, _ in quads])[:, halves].reshape(-1, 3, 3),
                np.array([unit * repeats for _, repeats in quads])[:, halves].reshape(-1, 3, 2),
            )
            for name, quads in self._quads.items()
        }

    def strip(
        self,
        material: str,
        start: float,
        end: float,
        low_m: float,
        high_m: float,
        z_m: float,
        repeats: tuple[float, float] = (1.0, 1.0),
    ) -> None:
        corners = ((start, low_m), (start, high_m), (end, high_m), (end, low_m))
        self._quads[material].append(([(*place(*each), z_m) for each in corners], repeats))

    def wall(
        self,
        material: str,
        left: tuple[float, float],
        right: tuple[float, float],
        low_m: float,
        high_m: float,
        repeats: tuple[float, float] = (1.0, 1.0),
    ) -> None:
        self._quads[material].append(([(*left, low_m), (*right, low_m), (*right, high_m), (*left, high_m)], repeats))

    def row(self, side: int, line_m: float) -> None:
        """Houses along one side. Those at a park stand back, behind its trees."""
        angle = 0.0
        while angle < math.tau - 0.05:
            end = min(math.tau, angle + self._random.uniform(10, 15) / (RING_RADIUS_M + line_m))
            is_park = any(first <= angle < last for first, last in _PARKS[side])
            near_m = line_m + side * (22.0 if is_park else self._random.uniform(0, 0.8))
            low_m, high_m = sorted((near_m, near_m + side * 10))
            plan = [place(angle, low_m), place(angle, high_m), place(end, high_m), place(end, low_m)]
            style, floors = self._random.integers(textures.FRONTS), int(self._random.integers(2, textures.FLOORS + 1))
            for left, right in pairwise([*plan, plan[0]]):
                self.wall(f"front{style}", left, right, 0.0, floors * _FLOOR_M, (1.0, floors / textures.FLOORS))
            for _ in range(3 * is_park):
                self.tree(*place(self._random.uniform(angle, end), line_m + side * self._random.uniform(2, 16)))
            angle = end

    def lamp(self, x_m: float, y_m: float) -> None:
        self._turned("post", (x_m, y_m, 0.0), [(0.09, 0.0), (0.05, 5.0)])
        self._turned("lamp", (x_m, y_m, 5.0), [(0.05, 0.0), (0.24, 0.15), (0.28, 0.45), (0.0, 0.6)])

    def tree(self, x_m: float, y_m: float) -> None:
        self._turned("post", (x_m, y_m, 0.0), [(0.2, 0.0), (0.12, 4.0)])
        for _ in range(9):
            dx, dy, dz = self._random.uniform(-1.2, 1.2, 3)
            size_m = self._random.uniform(0.7, 1.3)
            ball = [(size_m * math.sin(each), -size_m * math.cos(each)) for each in np.linspace(0, math.pi, 5)]
            self._turned("leaves", (x_m + dx, y_m + dy, 5.0 + dz), ball)

    def _turned(self, material: str, origin: _Point, outline: Sequence[tuple[float, float]]) -> None:
        """The shape that an outline of (radius, height) sweeps round a vertical axis."""
        x_m, y_m, z_m = origin
        for low, high in pairwise(outline):
            for start, end in pairwise(np.linspace(0, math.tau, 7)):
                corners = [
                    (x_m + radius_m * math.cos(angle), y_m + radius_m * math.sin(angle), z_m + up_m)
                    for (radius_m, up_m), angle in ((low, start), (low, end), (high, end), (high, start))
                ]
                self._quads[material].append((corners, (0.4, 0.4)))
