import math

from tandem.scoring.box_messages import boxes_in, truth_in
from tandem.scoring.stream import StreamScorer
from tests.sources.bags import boxes

CAR, OTHER_CAR, PERSON = ("car", [0, 0, 40, 20]), ("car", [100, 0, 40, 20]), ("person", [60, 0, 10, 30])


def truth(*named):
    return truth_in(boxes(named, 0)[1])


def answer(*named):
    return boxes_in(boxes(named, 0)[1])


def test_either_half_may_come_first_and_a_stamp_that_comes_again_is_a_new_frame():
    scorer = StreamScorer()
    scorer.add_answer(1, answer(CAR))
    scorer.add_truth(2, truth(OTHER_CAR))
    scorer.add_truth(1, truth(CAR))
    scorer.add_answer(2, answer(OTHER_CAR))
    scorer.add_truth(1, truth(OTHER_CAR))
    scorer.add_answer(1, answer(OTHER_CAR))
    scorer.add_answer(3, answer(PERSON))
    score = scorer.score()
    assert (score.frames, score.answered, score.ap50, score.class_boxes) == (3, 3, 1, {"car": 3})


def test_frames_of_one_stamp_pair_off_in_order_however_far_one_side_runs_ahead():
    scorer = StreamScorer()
    for each in (CAR, OTHER_CAR):
        scorer.add_truth(0, truth(each))
    for each in (CAR, OTHER_CAR):
        scorer.add_answer(0, answer(each))
    assert (scorer.score().answered, scorer.score().ap50) == (2, 1)


def test_a_frame_with_no_answer_is_a_miss_in_the_second_figure():
    scorer = StreamScorer()
    for stamp in (1, 2):
        scorer.add_truth(stamp, truth(CAR))
    assert scorer.score().ap50 is None
    scorer.add_answer(2, answer(CAR))
    score = scorer.score()
    assert (score.ap50, round(score.ap50_all_frames, 1)) == (1, 0.5) and "1 answered frames of 2" in score.describe()


def test_a_class_that_is_never_answered_scores_nothing_unless_the_model_lacks_it():
    scorers = StreamScorer(), StreamScorer(["car"])
    for each in scorers:
        each.add_truth(1, truth(CAR, PERSON))
        each.add_answer(1, answer(CAR))
    assert scorers[0].score().class_ap50 == {"car": 1, "person": 0}
    assert (scorers[1].score().ap50, scorers[1].score().unmatched_boxes) == (1, {"person": 1})


def test_regions_and_boxes_that_are_no_numbers_are_not_objects():
    given = truth(CAR, ("DontCare", [90, 0, 60, 40]), ("car", [math.nan, 0, 5, 5]), ("car", [1e300, 0, 5, 5]))
    assert (given.boxes.names, given.regions.tolist()) == (["car"], [[90, 0, 150, 40]])
