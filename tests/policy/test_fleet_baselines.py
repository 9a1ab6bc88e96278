from dataclasses import replace

import numpy as np
import pytest

from tandem.core.errors import InputError
from tandem.policy.actions import PACES, ActionGroups, groups_of
from tandem.policy.actor import Actor, Scaling
from tandem.policy.edge_ai import EdgeAiSelector, regressed
from tandem.policy.edgeml import EdgemlSelector
from tandem.policy.maddpg import MaddpgSelector, maddpg_selectors
from tandem.policy.selector import GatedStrategy, Observation
from tests.cell.toy import EXIT1, EXIT2, JPEG, LARGE, workload

DETECTOR, CLASSIFIER = workload("detect").ladder, workload("classify").ladder
STEP_MS = {step: DETECTOR.profile.step_ms.get(step, 0.0) for step in DETECTOR.steps}
SEEN = Observation(100, STEP_MS, frame_interval_ms=100, can_offload=True, rate_bps=8e6)


def actor_of(*outputs, by_latency=0.0):
    """`by_latency` is what the logarithm of the latency adds to each output."""
    weights = np.zeros((5, len(outputs)))
    weights[0] = by_latency
    return Actor(Scaling(np.zeros(5), np.ones(5)), (weights,), (np.array(outputs, float),))


def choosing(groups, *options):
    return actor_of(*np.concatenate([np.eye(size)[each] for size, each in zip(groups.sizes, options, strict=True)]))


def test_groups_reach_every_rung_and_only_a_detector_has_a_pace():
    assert set(groups_of(DETECTOR).rungs) == set(DETECTOR.rungs)
    assert groups_of(DETECTOR).paces == PACES
    assert groups_of(CLASSIFIER).paces == (1,)


def test_a_paced_rung_is_sent_when_it_is_due_with_the_best_exit_beside_it():
    groups = ActionGroups((2,), (JPEG, LARGE), (1, 3))
    selector = MaddpgSelector(DETECTOR, groups, choosing(groups, 1, 1))

    assert selector.choose(replace(SEEN, since_sent_ms=200)) == EXIT2
    assert selector.choose(replace(SEEN, since_sent_ms=300)) == replace(LARGE, exit="exit2", wait_ms=100)
    assert selector.choose(replace(SEEN, can_offload=False)) == EXIT2


def test_actors_are_dealt_round_a_larger_fleet():
    groups = ActionGroups((2,), (EXIT1, EXIT2))
    selectors = maddpg_selectors(CLASSIFIER, groups, [choosing(groups, 0), choosing(groups, 1)], 5)
    assert [each.choose(SEEN) for each in selectors] == [EXIT1, EXIT2, EXIT1, EXIT2, EXIT1]


def test_an_actor_or_groups_for_another_bundle_are_refused():
    with pytest.raises(InputError, match="has 3 outputs"):
        MaddpgSelector(CLASSIFIER, ActionGroups((2,), (EXIT1, EXIT2)), actor_of(0, 0, 0))
    with pytest.raises(InputError, match="exit9 isn't on the ladder"):
        MaddpgSelector(CLASSIFIER, ActionGroups((1,), (replace(EXIT1, name="exit9"),)), actor_of(0))


def test_edgeml_sets_thresholds_only_at_exits_that_the_vehicle_passes():
    groups, hold = ActionGroups((2,), (EXIT2, JPEG)), (1, 0, 0)
    local = EdgemlSelector(CLASSIFIER, groups, actor_of(1, 0, *hold, 0)).choose(SEEN)
    sent = EdgemlSelector(CLASSIFIER, groups, actor_of(0, 1, *hold, 0)).choose(SEEN)

    assert local.thresholds[0] == pytest.approx(0.55)
    assert sent.name == "jpeg" and not isinstance(sent, GatedStrategy)


def test_edgeml_holds_a_decision_for_its_intervals_however_often_it_is_asked():
    actor = actor_of(0.1, 0, 0, 0, 1, 99, by_latency=(0, 1, 0, 0, 0, 0))
    selector = EdgemlSelector(CLASSIFIER, ActionGroups((2,), (EXIT1, EXIT2)), actor)

    chosen = [selector.choose(replace(SEEN, latency_ms=ms)).name for ms in (0, 1, 1, 1, 2, 3, 4)]
    assert chosen == ["exit1"] * 6 + ["exit2"]


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "large"),
        ({"edge_queue_ms": 500}, "large"),
        ({"deadline_ms": 24}, "video"),
        ({"frame_interval_ms": 4.5}, "video"),
        ({"edge_scales": {"large": 10, "exit2": 10}}, "exit2"),
        ({"can_offload": False, "deadline_ms": 8}, "exit1"),
        ({"deadline_ms": 1}, "exit1"),
    ],
)
def test_edge_ai_takes_the_most_accurate_rung_that_it_predicts_in_time(changes, name):
    assert EdgeAiSelector(CLASSIFIER).choose(replace(SEEN, **changes)).name == name


def test_edge_ai_follows_a_device_that_slows_down():
    selector, seen = EdgeAiSelector(CLASSIFIER, [EXIT1, EXIT2]), replace(SEEN, deadline_ms=15)
    assert selector.choose(seen) == EXIT2
    assert selector.choose(replace(seen, step_ms={step: 2 * ms for step, ms in STEP_MS.items()})) == EXIT1


def test_the_regression_fits_each_kind_of_layer_and_keeps_other_steps():
    layers = {"a": ("conv", [1e6]), "b": ("conv", [2e6]), "c": ("conv", [3e6]), "d": ("pool", [0])}
    predicted = regressed({"a": 1, "b": 5, "c": 3, "d": 7, "read": 9}, layers)
    assert predicted == pytest.approx({"a": 2, "b": 3, "c": 4, "d": 7, "read": 9})
