import time
from types import SimpleNamespace

from tandem.training.checkpoint import RunState
from tandem.training.schedule import Schedule


def test_a_phase_with_no_time_left_still_takes_its_least_steps_and_saves():
    state, saves = RunState(job=""), []
    schedule = Schedule(1, time.monotonic() - 100, state)
    shares = list(schedule.phase("exits", schedule.left_s(), 20, lambda: saves.append(state.done["exits"])))
    assert len(shares) >= 20 and shares == sorted(shares) and saves[-1] == 1


def test_a_resumed_phase_goes_on_from_its_share():
    state = RunState(job="", minutes=5, done={"exits": 0.6})
    assert next(Schedule(5, time.monotonic(), state).phase("exits", 10, 1, lambda: None)) == 0.6


def test_resuming_with_more_minutes_trains_the_first_phase_on():
    state = RunState(job="", minutes=1, done={"exits": 1.0, "bottlenecks": 0.5})
    Schedule(10, time.monotonic(), state)
    assert state.done == {"exits": 0.1}


def test_an_overrun_counts_from_half_a_second(monkeypatch):
    monkeypatch.setattr("tandem.training.schedule.time", SimpleNamespace(monotonic=lambda: 60.0))
    assert [Schedule(1, started_s, RunState(job="")).overrun_s() for started_s in (5, -0.3, -2.8)] == [0, 0, 3]
