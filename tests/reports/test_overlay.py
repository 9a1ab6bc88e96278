from dataclasses import replace

import numpy as np
import pytest

from tandem.core.answers import Detections
from tandem.reports.overlay import colour_of, draw

ROAD_USERS = ("person", "bicycle", "car", "motorcycle", "bus", "truck")


def cars(*xyxy, classes=("car",)):
    return Detections(np.float32(xyxy), np.full(len(xyxy), 0.9), np.full(len(xyxy), classes.index("car")), classes)


def grey(height=360, width=640):
    return np.full((height, width, 3), 80, np.uint8)


def test_a_box_and_its_name_are_drawn_on_a_copy():
    drawn = draw(image := grey(), cars((100, 100, 200, 200)))
    assert (image == 80).all()
    assert tuple(drawn[150, 100]) == tuple(drawn[200, 150]) == colour_of("car")
    assert (drawn[105:195, 105:195] == 80).all()
    assert drawn[85:100, 100:150].min() < 40


def test_a_track_id_is_drawn_beside_the_name():
    plain = cars((100, 100, 200, 200))
    tags = [draw(grey(), replace(plain, track_ids=ids))[80:100] for ids in (None, np.array([7]), np.array([8]))]
    assert (tags[1] != 80).sum() > (tags[0] != 80).sum() and not np.array_equal(tags[1], tags[2])


def test_colours_follow_names_and_differ_between_road_users():
    box = (100, 100, 200, 200)
    assert np.array_equal(draw(grey(), cars(box)), draw(grey(), cars(box, classes=ROAD_USERS)))
    assert len(set(map(colour_of, ROAD_USERS))) == len(ROAD_USERS)


def test_a_name_does_not_hide_a_small_object():
    assert (draw(grey(), cars((100, 100, 200, 200), (110, 85, 130, 98)))[88:95, 113:127] == 80).all()


def test_a_long_caption_wraps():
    assert draw(grey(120, 160), Detections.empty(()), "one two three four five six seven eight")[20:30].max() > 200


@pytest.mark.parametrize("size", [(1, 1), (17, 900), (2160, 3840)])
def test_any_box_can_be_drawn_at_any_size(size):
    drawn = draw(grey(*size), cars((-1e9, -5, 1e12, 1e9), (np.nan, 0, 1, 1), (3, 3, 3, 3)), "Straße 道路\n")
    assert drawn.shape == (*size, 3)
    assert (drawn != 80).any()
