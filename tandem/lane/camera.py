"""Bird's-eye pictures, drawn by highway-env into memory. Its own viewer draws nothing under SDL's dummy driver."""

from typing import Any

import numpy as np
import pygame
from highway_env.road.graphics import LaneGraphics, RoadGraphics, WorldSurface

from tandem.lane.road import LANE_WIDTH_M
from tandem.lane.task import ACROSS_PX, ALONG_PX, Pixels

_PX_PER_M = 2
_CAR_AT = (0.2, 0.5)  # as shares of the picture: the car sees 51 m ahead, 13 m behind and 16 m to each side


class Camera:
    """Follows a car on a straight road, with `zoom` times an observation's pixels each way."""

    def __init__(self, road: Any, zoom: int = 1) -> None:
        along_px, across_px = ALONG_PX * zoom, ACROSS_PX * zoom
        self._view = _surface(along_px, across_px, zoom)
        # Stripes take far longer to draw than cars, and they repeat, so the empty road is drawn once.
        road_px = self._view.pix(LANE_WIDTH_M * len(road.network.lanes_list()))
        self._empty = _surface(2 * along_px, 2 * across_px + road_px, zoom)
        self._empty.origin = np.array([0.0, -across_px / self._view.scaling])
        RoadGraphics.display(road, self._empty)

    def frame(self, car: Any) -> Pixels:
        """[along, across]: the blue channel, in which the traffic stands out most."""
        return pygame.surfarray.array_blue(self._draw(car))

    def picture(self, car: Any) -> Pixels:
        """[across, along, 3]: RGB, with the car heading right."""
        return np.ascontiguousarray(pygame.surfarray.array3d(self._draw(car)).swapaxes(0, 1))

    def _draw(self, car: Any) -> WorldSurface:
        self._view.move_display_window_to(car.position)
        x_m, y_m = self._view.origin
        left_px, top_px = self._empty.pos2pix(x_m % LaneGraphics.STRIPE_SPACING, y_m)
        self._view.blit(self._empty, (-left_px, -top_px))
        RoadGraphics.display_traffic(car.road, self._view, offscreen=True)
        return self._view


def _surface(along_px: int, across_px: int, zoom: int) -> WorldSurface:
    surface = WorldSurface((along_px, across_px), 0, pygame.Surface((along_px, across_px)))
    surface.scaling, surface.centering_position = _PX_PER_M * zoom, list(_CAR_AT)
    return surface
