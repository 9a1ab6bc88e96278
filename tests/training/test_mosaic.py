import numpy as np

from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.runtime.detect import STRIDE, DetectTask
from tandem.scoring.truth import Truth
from tandem.training.detection_lesson import DetectionLesson, cell_targets
from tandem.training.frames import Example
from tandem.training.mosaic import Scene, augmented


def white_box():
    image = np.zeros((288, 512, 3), np.uint8)
    image[100:140, 300:360] = 255
    return Scene(image, np.float32([[300, 100, 360, 140]]), np.array([1]), np.array([True]))


def test_boxes_follow_their_objects_through_every_augmentation():
    random, seen = np.random.default_rng(0), 0
    for _ in range(100):
        crop = augmented([white_box()], random, 224, 160)
        bright = crop.image.max(2) > 185
        for left, top, right, bottom in np.rint(crop.xyxy).astype(int):
            seen += 1
            if right - left > 20 and bottom - top > 20:
                assert bright[top + 1 : bottom - 1, left + 1 : right - 1].mean() > 0.6
        for left, top, right, bottom in np.rint(crop.xyxy).astype(int):
            bright[max(0, top - 2) : bottom + 2, max(0, left - 2) : right + 2] = False
        assert (bright & (crop.image.min(2) > 230)).sum() == 0
    assert seen > 80


def test_the_runtime_reads_back_the_box_that_training_asks_for():
    centres, _, shapes, _ = cell_targets(white_box(), classes=2)
    output = np.concatenate([centres * 12 - 9, shapes], 2)[None]
    task = DetectTask(TaskSpec(kind="detect", classes=("person", "car"), class_ids=(1, 3), width=512, height=288))
    found = task.answer(task.reply(output, Calibration()), (512, 288))
    assert found.names == ["car"] and np.allclose(found.xyxy, [[300, 100, 360, 140]], atol=0.1)


def test_some_batches_show_an_object_as_tall_as_the_frame_whole():
    near = Detections(np.float32([[200, 10, 300, 270]]), np.float32([1]), np.int64([0]), ("person",))
    frame = Frame(0, np.zeros((288, 512, 3), np.uint8))
    lesson = DetectionLesson([Example(0, frame, Truth(near, np.array([False])), validates=False)])
    random = np.random.default_rng(0)
    tallest_cells = max(lesson.batch(random, 8).targets[2][..., 3].max().exp() for _ in range(20))
    assert tallest_cells * STRIDE >= 260
