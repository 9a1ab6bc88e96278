import subprocess
import sys

import numpy as np
import pytest
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import KalmanFilter

from tandem.core.answers import Detections
from tandem.tracking import motion
from tandem.tracking.sort import Sort
from tandem.tracking.tracker import Tracker

CLASSES = ("person", "car")
BOX = [100, 100, 140, 200]


def found(*boxes, labels=None, scores=None, classes=CLASSES):
    scores = np.float32(scores or [0.9] * len(boxes))
    return Detections(np.float32(boxes).reshape(-1, 4), scores, np.int64(labels or [0] * len(boxes)), classes)


def ids(frames, stamps_s=None):
    tracker = Tracker()
    stamps_s = stamps_s or [number / 10 for number in range(len(frames))]
    return [tracker.update(each, round(s * 1e9)).track_ids.tolist() for each, s in zip(frames, stamps_s, strict=True)]


def test_the_filters_of_all_tracks_are_filterpys():
    random = np.random.default_rng(0)
    path = np.array([BOX, [5, 5, 25, 15]]) + random.normal(0, 1, (12, 2, 4)) + 3 * np.arange(12)[:, None, None]
    seen = np.concatenate([(path[..., :2] + path[..., 2:]) / 2, path[..., 2:] - path[..., :2]], -1)
    steps_s, filters = random.uniform(0.03, 0.3, 12), motion.started(path[0])
    for step_s, xyxy in zip(steps_s[1:], path[1:], strict=True):
        filters = motion.corrected(motion.predicted(filters, step_s), xyxy)
    for track in range(2):
        kalman, sides = KalmanFilter(8, 4), [2, 3, 2, 3]
        kalman.x, kalman.H = np.concatenate([seen[0, track], np.zeros(4)]), np.eye(4, 8)
        first = np.concatenate([[motion.MEASUREMENT_DEVIATION] * 4, motion.FIRST_SPEED_DEVIATION])
        kalman.P = np.diag((first * np.tile(kalman.x[sides], 2)) ** 2)
        for step_s, box in zip(steps_s[1:], seen[1:, track], strict=True):
            drift = np.kron(Q_continuous_white_noise(2, step_s), np.diag((motion.SPEED_DRIFT * kalman.x[sides]) ** 2))
            kalman.predict(F=np.eye(8) + step_s * np.eye(8, k=4), Q=drift)
            kalman.update(box, R=np.diag((motion.MEASUREMENT_DEVIATION * box[sides]) ** 2))
        variances = np.diag(kalman.P)
        expected = [kalman.x[:4], kalman.x[4:], variances[:4], np.diag(kalman.P, 4), variances[4:]]
        np.testing.assert_allclose(filters[:, track], expected, rtol=1e-8)


def test_every_box_gets_an_id_and_stays_as_it_is():
    given = found(BOX, [np.nan, 0, 5, 5], [7, 7, 7, 7], [0, 0, np.inf, 9], [9, 9, 3, 3])
    tracker = Tracker()
    first, second = tracker.update(given, 0), tracker.update(given, 10**8)
    assert first.xyxy is given.xyxy and first[1:3].track_ids.tolist() == [2, 3]
    assert (first.track_ids.tolist(), second.track_ids.tolist()) == ([1, 2, 3, 4, 5], [1, 6, 7, 8, 9])


def test_a_track_outlasts_frames_with_no_box_but_not_for_ever():
    assert ids([found(BOX)] * 5 + [found()] * 3 + [found(BOX)])[-1] == [1]
    assert ids([found(BOX)] * 30 + [found()] * 15 + [found(BOX)])[-1] == [2]


def test_the_stamps_say_how_far_an_object_has_gone():
    stamps_s = [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.85, 0.9, 1.5]
    frames = [found(np.add(BOX, [200 * s, 0, 200 * s, 0])) for s in stamps_s]
    assert ids(frames, stamps_s) == [[1]] * len(frames)


@pytest.mark.parametrize("stamps_s", [[10.0, 10.1, 0.0, 0.1], [10.0, 10.1, 11.5, 11.6], [0, 0.1, 1.8e9, 1.8e9 + 0.1]])
def test_tracks_restart_with_new_ids_when_the_clock_jumps(stamps_s):
    assert ids([found(BOX)] * 4, stamps_s) == [[1], [1], [2], [2]]


def test_tracks_go_on_and_end_while_the_clock_is_paused():
    frames = [found(np.add(BOX, 8 * number)) for number in range(20)] + [found()] * 20 + [found(np.add(BOX, 320))]
    assert ids(frames, [5.0] * len(frames)) == [[1]] * 20 + [[]] * 20 + [[2]]


def test_objects_that_cross_keep_their_ids():
    frames = [found([10 * n, 0, 10 * n + 40, 90], [200 - 10 * n, 5, 240 - 10 * n, 95]) for n in range(20)]
    assert ids(frames) == [[1, 2]] * 20


def test_a_faint_duplicate_does_not_take_a_sure_boxs_id():
    assert ids([found(BOX), found(np.add(BOX, 4), BOX, scores=[0.9, 0.06])])[1] == [1, 2]


def test_tracks_follow_their_class_by_name_into_another_model():
    swapped = found(BOX, BOX, labels=[0, 1], classes=("bus", "person"))
    assert ids([found(BOX, BOX, labels=[0, 1]), swapped]) == [[1, 2], [3, 1]]


def test_three_hundred_objects_keep_their_ids_in_any_order():
    random, tracker = np.random.default_rng(0), Tracker()
    grid = np.array([[x, y, x + 30, y + 30] for x in range(0, 800, 40) for y in range(0, 600, 40)])
    tracker.update(found(*grid), 0)
    for number in range(1, 5):
        order = random.permutation(300)
        assert (tracker.update(found(*grid[order] + 3 * number), number * 10**8).track_ids == order + 1).all()


def test_the_vehicles_tracker_loads_neither_scipy_nor_filterpy():
    code = "import sys, tandem.tracking.tracker; sys.exit('scipy' in sys.modules or 'filterpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_sort_reports_a_track_after_its_probation_and_ends_it_after_a_gap():
    sort = Sort()
    frames = [found()] * 3 + [found(BOX, [np.nan] * 4, [5, 5, 5, 5])] * 5 + [found()] * 2 + [found(BOX)] * 4
    assert [sort.update(each).track_ids.tolist() for each in frames] == [[]] * 6 + [[1]] * 2 + [[]] * 5 + [[2]]


def test_sort_keeps_an_object_that_leaves_inside_the_picture():
    sort = Sort()
    for left in range(500, 640, 10):
        shown = sort.update(found([left, 100, min(left + 80, 640), 200]))
        assert np.isfinite(shown.xyxy).all() and (shown.xyxy[:, 2] <= 640).all()
        assert left > 600 or shown.track_ids.tolist() == [1]
