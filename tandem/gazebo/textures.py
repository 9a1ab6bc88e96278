"""Pictures of the road, pavements, plants and house fronts, drawn from a seed."""

import cv2
import numpy as np

from tandem.core.frame import Image

ROAD_EDGES_M = (-5.7, 9.2)  # outwards from the centre line
FLOORS = 5
_SIDE_PX = 512
_WALLS = ((84, 100, 160), (170, 200, 220), (190, 190, 185), (110, 160, 205), (74, 88, 122), (195, 180, 160))  # BGR
_SHOPS = ("BAKERY", "BOOKS", "CAFE", "MARKET", "HOTEL", "FLOWERS")
_AWNINGS = ((40, 40, 140), (70, 90, 30), (110, 60, 30), (40, 110, 40), (50, 45, 45), (90, 50, 120))
FRONTS = len(_WALLS)


def mottled(colour: tuple[int, int, int], contrast: float, seed: int = 0) -> Image:
    """A colour with blotches of several sizes."""
    random = np.random.default_rng(seed)
    layers = [random.normal(0, contrast, (side, side)).astype(np.float32) for side in (8, 32, 128)]
    shade = 1 + np.sum([cv2.resize(each, (_SIDE_PX, _SIDE_PX)) for each in layers], axis=0)
    picture: Image = (shade[..., None] * colour).clip(0, 255).astype(np.uint8)
    return picture


def road() -> Image:
    """The road's whole width, from its inner kerb: parking, a lane one way, two the other way, parking."""
    picture = mottled((104, 101, 100), 0.025)
    for offset_m, length_px in ((-3.4, 512), (-0.15, 512), (0.15, 512), (3.1, 220), (6.6, 512)):
        x = round(_SIDE_PX * (offset_m - ROAD_EDGES_M[0]) / (ROAD_EDGES_M[1] - ROAD_EDGES_M[0]))
        picture[:length_px, x - 2 : x + 2] = (70, 185, 215) if abs(offset_m) < 1 else (215, 215, 215)
    return picture


def paving() -> Image:
    """Slabs."""
    picture = mottled((160, 165, 170), 0.02)
    for at in range(0, _SIDE_PX, 128):
        picture[at : at + 4] = picture[:, at : at + 4] = (125, 128, 130)
    return picture


def front(style: int) -> tuple[Image, Image]:
    """Four bays of a house with a shop below, and the light that its windows give at dusk."""
    random = np.random.default_rng(style)
    wall = mottled(_WALLS[style], 0.025, style)
    glow = np.zeros_like(wall)
    floor_px = _SIDE_PX // FLOORS
    for floor in range(FLOORS):
        top, is_shop = floor * floor_px, floor == FLOORS - 1
        wall[top : top + 4] = np.array(_WALLS[style]) * 0.75
        for left in range(0, _SIDE_PX, 128):
            margin = 12 if is_shop else 26 + 7 * (style % 3)
            x0, x1, y0, y1 = left + margin, left + 128 - margin, top + 28 + 4 * is_shop, top + 80 + 16 * is_shop
            wall[y0 - 3 : y1 + 4, x0 - 4 : x1 + 4] = (70, 70, 70) if is_shop else (225, 228, 230)
            shade = np.linspace(1.5, 0.7, y1 - y0)[:, None, None] * random.uniform(0.7, 1.2)
            light = random.uniform(0.6, 1.0) * (random.random() < (0.75 if is_shop else 0.4))
            for pane in (slice(x0, (x0 + x1) // 2 - 2), slice((x0 + x1) // 2 + 2, x1)):
                wall[y0:y1, pane] = shade * (88, 74, 60)
                glow[y0:y1, pane] = np.array((110, 190, 240)) * light
    top = (FLOORS - 1) * floor_px
    wall[top : top + 26] = _AWNINGS[style]
    for picture in (wall, glow):
        cv2.putText(picture, _SHOPS[style], (190, top + 21), cv2.FONT_HERSHEY_DUPLEX, 0.8, (235, 240, 240), 2)
    return wall, glow
