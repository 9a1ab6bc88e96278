import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.scoring.truth import truth_from_oracle
from tandem.training import frames
from tandem.training.frames import MAX_FRAMES, MAX_VALIDATION_FRAMES, MIN_FRAMES, Drive, choose_frames, examples
from tandem.training.job import best_size

PIXELS = 512 * 288
VIDEO, STILLS = SimpleNamespace(name="video", fps=30.0), SimpleNamespace(name="stills", fps=None)


def indices(choices, validates, drive=0):
    return sorted(each.index for each in choices if (each.validates, each.drive) == (validates, drive))


def test_validation_is_a_later_stretch_of_each_drive_and_never_a_neighbour():
    choices = choose_frames([VIDEO, VIDEO], [range(600), range(300)], PIXELS)
    for drive in (0, 1):
        assert indices(choices, True, drive)[0] - indices(choices, False, drive)[-1] >= 15


@pytest.mark.parametrize("labelled", [20, 100, 1000])
def test_however_early_labelling_stops_the_drive_is_covered_evenly(labelled):
    choices = choose_frames([VIDEO], [range(108_000)], PIXELS)[:labelled]
    trained = indices(choices, False)
    assert np.diff([*trained, 92_800]).max() <= 2.1 * 92_800 / len(trained)
    assert len(indices(choices, True)) == min(labelled // 4, MAX_VALIDATION_FRAMES)


def labelled(monkeypatch, seconds, label_s):
    """The indices of a long drive's examples, and the passes through it. `label_s` gives each label's time in turn."""
    clock, passes = SimpleNamespace(now_s=0.0), []
    monkeypatch.setattr(frames, "time", SimpleNamespace(monotonic=lambda: clock.now_s))

    def read(wanted):
        passes.append(wanted)
        return (Frame(each, np.zeros((4, 4, 3), np.uint8), 0) for each in wanted)

    def truth(_):
        clock.now_s += next(label_s)
        return truth_from_oracle(Detections.empty(()), (4, 4))

    choices = choose_frames([VIDEO], [range(2000)], PIXELS)
    found = examples([Drive(SimpleNamespace(frames=read), truth)], choices, 4, 4, seconds)
    return [each.frame.index for each in found], len(passes)


def test_with_time_for_all_frames_a_drive_is_read_twice(monkeypatch):
    found, passes = labelled(monkeypatch, 90, itertools.repeat(0.01))
    assert sorted(found) == sorted(each.index for each in choose_frames([VIDEO], [range(2000)], PIXELS))
    assert passes == 2


@pytest.mark.parametrize("cached", [0, 10, 30])
def test_a_slow_oracle_uses_its_time_on_the_whole_drive_even_after_cached_labels(monkeypatch, cached):
    found, _ = labelled(monkeypatch, 90, itertools.chain([0.001] * cached, itertools.repeat(1)))
    assert 88 <= len(set(found)) - cached == len(found) - cached <= 90
    assert np.diff([*sorted(found), 2000]).max() <= 70


def test_with_no_time_the_least_frames_are_labelled(monkeypatch):
    assert len(labelled(monkeypatch, -1, itertools.repeat(1))[0]) == MIN_FRAMES


def test_a_long_drive_gives_no_more_than_the_limit_and_no_frame_twice():
    choices = choose_frames([VIDEO], [range(1_000_000)], PIXELS)
    assert len(set(choices)) == len(choices) == MAX_FRAMES
    assert len(choose_frames([VIDEO], [range(10_000)], 2048 * 2048)) * 3 * 2048 * 2048 < 3e9


def test_every_folder_of_images_both_trains_and_validates():
    choices = choose_frames([STILLS, STILLS], [range(200), range(30)], PIXELS)
    assert (indices(choices, False, 1), indices(choices, True, 1)) == (list(range(25)), [26, 27, 28, 29])


def test_single_images_are_held_out_together():
    choices = choose_frames([STILLS] * 14, [[0]] * 14, PIXELS)
    assert sorted(each.drive for each in choices if each.validates) == [12, 13]


@pytest.mark.parametrize(
    ("frame", "size"), [((1280, 720), (512, 288)), ((640, 480), (448, 320)), ((1242, 374), (640, 224))]
)
def test_the_input_has_the_frames_shape_within_the_reference_area(frame, size):
    assert best_size([np.zeros((frame[1], frame[0], 3))], [1]) == size
