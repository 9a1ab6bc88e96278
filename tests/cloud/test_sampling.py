import numpy as np
import pytest

from tandem.cloud.sampling import SAMPLERS, Stretch, sampler_for
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Frame

LOOKS = np.random.default_rng(0).integers(0, 255, (5, 4, 4, 3), np.uint8).repeat(10, 1).repeat(10, 2)


def stretch(present, events=(), known=None, asked=None):
    """`present` names the objects in each frame. The student, if there is one, finds those in `known`."""

    def boxes(objects):
        xyxy = np.array([[50 * n, 20, 50 * n + 40, 60] for n in objects], np.float32).reshape(-1, 4)
        return Detections(xyxy, np.full(len(xyxy), 0.99, np.float32), np.zeros(len(xyxy), np.int64), ("car",))

    def oracle(position):
        (set() if asked is None else asked).add(position)
        return boxes(present[position])

    frames = [Frame(index, np.zeros((144, 256, 3), np.uint8)) for index in range(len(present))]
    for frame, objects in zip(frames, present, strict=True):
        for n in objects:
            frame.image[20:60, 50 * n : 50 * n + 40] = LOOKS[n]
    student = None if known is None else lambda position: boxes([n for n in present[position] if n in known])
    return Stretch(frames, events, oracle, student)


def choose(name, stretches, period):
    return sampler_for(name).choose(stretches, period, np.random.default_rng(1))


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("period", [1, 1.5, 10, 1000])
def test_a_sampler_takes_one_frame_in_a_period_even_from_an_empty_road(name, period):
    chosen = choose(name, [stretch([[]] * 200), stretch([]), stretch([[0]] * 50 + [[1, 2]] * 50)], period)
    assert sum(map(len, chosen)) == max(1, round(300 / period)) and chosen[1] == []
    assert all(each == sorted(set(each)) for each in chosen)
    assert choose(name, [], period) == []


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_event_of_the_vehicle_is_taken_and_a_long_one_does_not_flood(name):
    (chosen,) = choose(name, [stretch([[0]] * 100, events={7, 9, *range(50, 90), 400})], 40)
    assert {7, 9, 50} <= set(chosen) and len(chosen) <= 8


def test_periodic_is_even_and_never_asks_the_oracle():
    asked = set()
    (chosen,) = choose("periodic", [stretch([[0]] * 50, asked=asked)], 10)
    assert set(np.diff(chosen)) == {10} and not asked


def test_density_takes_the_fullest_frame_of_each_period():
    present = [[0, 1, 2] if index in (3, 18) else [0] for index in range(20)]
    assert choose("density", [stretch(present)], 10) == [[3, 18]]


def test_event_takes_the_frames_where_objects_come_and_go():
    (chosen,) = choose("event", [stretch([[]] * 20 + [[0]] * 20 + [[]] * 20)], 30)
    assert 20 <= chosen[0] <= 24 and 40 <= chosen[1] <= 42


def test_coverage_takes_each_different_object_once_and_spares_the_oracle():
    asked, present = set(), [[0]] * 60 + [[1]] * 15 + [[2]] * 15
    (chosen,) = choose("coverage", [stretch(present, asked=asked)], 30)
    assert [present[each] for each in chosen] == [[0], [1], [2]] and len(asked) < len(present) / 4


@pytest.mark.parametrize("known", [0, 1])
def test_coverage_prefers_what_the_student_misses(known):
    present = [[0]] * 30 + [[1]] * 30
    ((chosen,),) = choose("coverage", [stretch(present, known={known})], 60)
    assert present[chosen] == [1 - known]


def test_an_unknown_sampler_is_refused_with_the_choices():
    with pytest.raises(InputError, match="periodic"):
        sampler_for("random")
