import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.errors import PayloadError
from tandem.runtime.detect import MAX_BOXES, PADDING, DetectTask

TASK = DetectTask(TaskSpec(kind="detect", classes=("person", "car"), class_ids=(1, 3), width=512, height=288))


def exit_tensor(*objects):
    """Each object is (row, column, label, logit, width in cells, height in cells)."""
    output = np.full((1, 36, 64, 6), -9, np.float32)
    for row, column, label, logit, width, height in objects:
        output[0, row, column, label] = logit
        output[0, row, column, 2:] = 0, 0, math.log(width), math.log(height)
    return output


def found(output, frame_size=(512, 288), **calibration):
    return TASK.answer(TASK.reply(output, Calibration(**calibration)), frame_size)


@pytest.mark.parametrize("size", [(1242, 374), (640, 480), (3840, 2160), (181, 321)])
def test_a_frame_keeps_its_shape_and_boxes_return_to_its_pixels(size):
    scale = min(512 / size[0], 288 / size[1])
    tensor = TASK.prepare(np.zeros((size[1], size[0], 3), np.uint8))
    assert (tensor == 0).sum() == round(size[0] * scale) * round(size[1] * scale) * 3
    assert set(np.unique(tensor)) <= {0, PADDING}
    boxes = found(exit_tensor((10, 10, 1, 2.0, 4, 2)), size)
    assert boxes.xyxy[0] * scale == pytest.approx([68, 76, 100, 92], abs=0.4)
    assert boxes.names == ["car"]


def test_one_object_gives_one_box_for_each_class_best_first():
    boxes = found(exit_tensor((10, 10, 1, 1.0, 8, 8), (10, 11, 1, 2.0, 8, 8), (11, 10, 0, 0.0, 8, 8)))
    assert boxes.names == ["car", "person"]
    assert boxes.scores == pytest.approx([0.8808, 0.5], abs=1e-3)


def test_the_score_floor_applies_after_calibration():
    output = exit_tensor((5, 5, 0, -2.0, 2, 2))
    assert len(found(output)) == 1
    assert len(found(output, scale=2)) == 0


def test_a_box_in_the_padding_is_dropped():
    assert len(found(exit_tensor((33, 10, 0, 3.0, 2, 2)), (1242, 374))) == 0


def test_a_crowd_is_cut_to_the_limit():
    output = np.zeros((1, 36, 64, 6), np.float32)
    assert len(found(output)) == MAX_BOXES


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.binary(max_size=48))
def test_any_reply_gives_boxes_inside_the_frame_or_a_payload_error(reply):
    try:
        boxes = TASK.answer(reply, (640, 480))
    except PayloadError:
        return
    assert (boxes.xyxy >= 0).all() and (boxes.xyxy <= [640, 480, 640, 480]).all() and (boxes.scores <= 1).all()
