from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.core.errors import InputError
from tandem.demo.plan import LAP_FRAMES, Plan


def plan(count, fps, learns=True):
    return Plan.of(SimpleNamespace(name="drive.mp4", fps=fps, count=lambda: count), learns)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(10, 3000) | st.integers(10, 10**6), st.sampled_from([None, 0.2, 1, 14, 29.97, 120]))
def test_no_frame_that_is_scored_is_ever_played(count, fps):
    planned = plan(count, fps)
    assert len(planned.lap) == LAP_FRAMES and planned.lap == sorted(planned.lap)
    assert planned.lap[-1] < 0.7 * count and 0.75 * count <= planned.unseen[0] <= planned.unseen[-1] < count
    assert 0.7 * count - 1 <= min(lap := plan(count, fps, learns=False).lap) <= max(lap) < count


def test_a_long_drive_gives_clips_from_all_along_it():
    lap = plan(100_000, 30.0).lap
    assert lap[:3] == [0, 15, 30] and lap[-1] > 65_000


@pytest.mark.parametrize(("count", "fault"), [(None, "live camera"), (3, "has 3")])
def test_what_cannot_be_split_is_refused(count, fault):
    with pytest.raises(InputError, match=fault):
        plan(count, 30.0)
