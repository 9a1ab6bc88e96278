import numpy as np
import pytest

from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.core.strategy import Strategy
from tandem.replay.scorecard import Judge, Scorecard
from tandem.scoring.truth import Truth
from tandem.vehicle.outcome import Outcome

LOCAL = Strategy("exit", "local", "exit")


def car(number):
    """It is somewhere else in every frame."""
    return Detections(
        np.float32([[20 * number, 0, 20 * number + 10, 10]]), np.ones(1, "f4"), np.zeros(1, int), ("car",)
    )


def scored(ages_ms):
    """Frames come every 50 ms. Each that has an age is answered rightly, after that long."""
    numbers = range(len(ages_ms))
    judge = Judge([Truth(car(each), np.zeros(1, bool)) for each in numbers], {"car": ["car"]})
    card = Scorecard([0.05 * each for each in numbers], 0.05 * len(ages_ms), 100, [judge], shown=numbers)
    for number, age_ms in enumerate(ages_ms):
        if age_ms is not None:
            card.take(Outcome(Frame(number, None), None, car(number), "", LOCAL, "vehicle", None, 0, {}, age_ms))
    score = card.score()
    return score, [int(boxes.xyxy[0, 0]) // 20 if len(boxes) else None for boxes, _ in score.shown.values()]


def test_a_quick_answer_is_scored_on_its_own_frame_though_the_next_comes_before_the_deadline():
    score, used = scored([10, 10, 10])
    assert used == [0, 1, 2] and score.ap50() == pytest.approx(1) and score.late_share == 0


def test_a_dropped_or_overdue_frame_gets_the_newest_earlier_answer_and_is_late():
    score, used = scored([120, None, 90, 140, 115, 70])
    assert used == [None, 0, 2, 2, 3, 5]
    assert score.late_share == pytest.approx(4 / 6) and score.ap50() < 0.2


def test_a_dropped_frame_gets_a_later_frames_answer_if_that_is_the_newest_by_its_deadline():
    assert scored([10, None, 10, 10])[1] == [0, 2, 2, 3]


def test_each_part_of_the_stretch_is_left_out_in_turn():
    score, _ = scored([10] * 84 + [None] * 42)
    assert score.ap50_without_part == pytest.approx((0.5, 0.5, 1), abs=0.01)
