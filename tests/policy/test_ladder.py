import pytest

from tandem.core.errors import InputError
from tandem.policy.choice import selector_for
from tandem.policy.requirements import Requirements
from tandem.policy.selector import Observation
from tests.policy.toy import STEP_MS, ladder_of, toy_bundle, toy_detector

BUNDLE = toy_bundle()


def test_without_an_edge_only_exits_remain():
    assert [each.name for each in ladder_of(BUNDLE, has_edge=False).rungs] == ["exit1", "exit2", "exit3"]


def test_max_exit_rules_out_deeper_exits_splits_and_fallbacks():
    ladder = ladder_of(BUNDLE, max_exit="exit1")
    assert {each.name: each.exit for each in ladder.rungs} == {"exit1": "exit1", "split1": "exit1", "jpeg": "exit1"}
    assert "stage2" not in ladder.steps


@pytest.mark.parametrize(("name", "wait_ms"), [("exit2", 0), ("jpeg", 90)])
def test_a_fixed_strategy_is_kept_whatever_is_observed(name, wait_ms):
    chosen = selector_for(ladder_of(BUNDLE, strategy=name)).choose(Observation(90, STEP_MS, rtt_ms=1e6))
    assert (chosen.name, chosen.wait_ms) == (name, wait_ms)


@pytest.mark.parametrize(("backlog_ms", "name"), [(5, "jpeg"), (60, "exit3")])
def test_a_fixed_strategy_leaves_a_frame_out_while_the_link_is_busy(backlog_ms, name):
    seen = Observation(90, STEP_MS, frame_interval_ms=66, backlog_ms=backlog_ms)
    assert selector_for(ladder_of(toy_detector(), strategy="jpeg")).choose(seen).name == name


@pytest.mark.parametrize(("slowdown", "max_exit", "name"), [(1, "", "exit3"), (6, "", "exit2"), (1, "exit1", "exit1")])
def test_a_fixed_strategy_falls_back_on_the_best_exit_that_is_allowed_and_in_time(slowdown, max_exit, name):
    seen = Observation(90, {step: ms * slowdown for step, ms in STEP_MS.items()})
    assert selector_for(ladder_of(BUNDLE, strategy="split1", max_exit=max_exit)).choose(seen).exit == name


@pytest.mark.parametrize(
    ("requirements", "message"),
    [
        ({"strategy": "exit9"}, "no strategy 'exit9'. Choose one of: exit1"),
        ({"max_exit": "split1"}, "no such exit. Choose: exit1, exit2, exit3"),
        ({"strategy": "split2", "max_exit": "exit1"}, "deeper than max_exit"),
        ({"strategy": "exit2", "max_exit": "exit1"}, "deeper than max_exit"),
        ({"strategy": "split1", "has_edge": False}, "needs an edge server"),
    ],
)
def test_requirements_that_cannot_be_met_are_refused(requirements, message):
    with pytest.raises(InputError, match=message):
        ladder_of(BUNDLE, **requirements)


@pytest.mark.parametrize("values", [{"selector": "best"}, {"deadline_ms": 0}, {"deadline_ms": float("nan")}])
def test_bad_requirements_are_named(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Requirements.checked(values)
