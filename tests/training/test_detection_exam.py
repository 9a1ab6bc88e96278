import numpy as np
import pytest

from tandem.core.frame import Frame
from tandem.scoring.truth import Truth
from tandem.training.detection_exam import DetectionExam
from tandem.training.frames import Example
from tests.tracking.test_tracker import BOX, found


def test_an_old_answer_is_compared_with_a_fresh_one_on_the_same_frames():
    """The model is right on a video in which nothing moves, and wrong on as many stills."""
    truth, image = Truth(found(BOX), np.zeros(1, bool)), np.zeros((1, 1, 3), np.uint8)
    video = [Example(0, Frame(index, image, index * 10**8), truth, True) for index in range(12)]
    stills = [Example(1, Frame(index, image), truth, True) for index in range(12)]
    exam, answers = DetectionExam(video + stills, ""), [found(BOX)] * 12 + [found()] * 12
    accuracy = exam.accuracy(answers)[0]
    assert accuracy == pytest.approx(0.5, abs=0.01)
    assert exam.accuracy_by_age(answers) == [(age_ms, pytest.approx(accuracy)) for age_ms in (100, 200, 300, 400)]
