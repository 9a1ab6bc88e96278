import numpy as np
import pytest
import safetensors.numpy
import torch

from tandem.cell.running import run
from tandem.cell.simulator import Cell
from tandem.core.errors import InputError
from tandem.policy.actions import ActionGroups
from tandem.policy.edgeml import EdgemlSelector
from tandem.policy.maddpg import maddpg_selectors
from tandem.training.ddpg import Team, Transitions, forward
from tandem.training.ddpg_edgeml import train_edgeml
from tandem.training.ddpg_file import load_training, save_training
from tandem.training.ddpg_settings import DdpgSettings
from tandem.training.maddpg import train_maddpg
from tests.cell.toy import EXIT1, EXIT2, JPEG, LARGE, PAPER, workload

WORKLOAD = workload("classify")
GROUPS = ActionGroups((2, 2), (EXIT1, EXIT2, JPEG, LARGE))
# With 100 ms, LARGE is the best. With 8 ms and as short a period, only EXIT1 is in time.
ROOMY = PAPER.changed(vehicles=2, link_mbps=80, edge_speed=10, min_accuracy=0.5, latency_weight=0.1, accuracy_weight=1)
TIGHT = ROOMY.changed(deadline_ms=8, tasks_per_s=125, interval_s=0.08, link_mbps=1)
QUICK = DdpgSettings(steps=400, steps_per_update=3, warm_up_share=0.3, episode_steps=5, bfloat16=False)
BRIEF = QUICK.model_copy(update={"steps": 12})


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_one_training_learns_the_best_action_for_each_condition():
    training = train_maddpg(WORKLOAD, [ROOMY, TIGHT], GROUPS, QUICK)

    selectors = maddpg_selectors(WORKLOAD.ladder, GROUPS, training.actors, 2)
    assert run(Cell(WORKLOAD, ROOMY, 100), selectors, 4).strategies == {"large": 8}
    assert run(Cell(WORKLOAD, TIGHT, 100), selectors, 4).strategies == {"exit1": 8}
    assert len(training.rewards) == QUICK.steps
    assert training.rewards[-100:].mean() > training.rewards[:100].mean() + 0.3


def test_edgeml_learns_a_threshold_that_beats_both_exits():
    """exit1 is right when it is sure, and exit2 is right for the other pictures."""
    groups, cell = ActionGroups((2,), (EXIT1, EXIT2)), ROOMY.changed(tasks_per_s=8)
    (actor,) = train_edgeml(WORKLOAD, [cell], groups, QUICK.model_copy(update={"steps_per_update": 2})).actors

    selectors = [EdgemlSelector(WORKLOAD.ladder, groups, actor) for _ in range(2)]
    assert run(Cell(WORKLOAD, cell, 100), selectors, 8).means()["accuracy"] > 0.95


def test_a_critic_sees_the_other_agents_actions():
    """Each agent is paid for what the other does."""
    team, random = Team(2, [2], 0, QUICK.model_copy(update={"gamma": 0.0})), torch.Generator().manual_seed(0)
    nothing = torch.zeros(2, 16, 5)
    for _ in range(30):
        actions = torch.eye(2)[torch.randint(2, (2, 16), generator=random)]
        team.update(Transitions(nothing, actions, actions.flip(0)[..., :1], nothing))

    joint = torch.tensor([0.0] * 10 + [1, 0, 0, 1]).expand(2, 1, -1)
    assert forward(team.critics.online, joint).flatten().tolist() == pytest.approx([0, 1], abs=0.25)


def test_a_seed_gives_the_same_actors_and_another_seed_does_not():
    first, again, other = (
        train_maddpg(WORKLOAD, [ROOMY], GROUPS, BRIEF.model_copy(update={"seed": seed, "bfloat16": True}))
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first.actors[1].weights[-1], again.actors[1].weights[-1])
    assert not np.array_equal(first.actors[1].weights[-1], other.actors[1].weights[-1])


@pytest.mark.parametrize("conditions", [[], [ROOMY, ROOMY.changed(vehicles=3)]])
def test_conditions_need_one_size_of_fleet(conditions):
    with pytest.raises(InputError, match="all of one size"):
        train_maddpg(WORKLOAD, conditions, GROUPS, BRIEF)


def test_a_saved_training_decides_as_it_did(tmp_path):
    training, seen = train_maddpg(WORKLOAD, [ROOMY], GROUPS, BRIEF), Cell(WORKLOAD, ROOMY, 100).observations()[0]
    save_training(training, tmp_path / "maddpg.safetensors")

    loaded = load_training(tmp_path / "maddpg.safetensors")
    assert np.array_equal(loaded.rewards, training.rewards)
    assert np.array_equal(*([each.outputs(seen) for each in one.actors] for one in (loaded, training)))


@pytest.mark.parametrize(
    "content",
    [b"", b"text", *(safetensors.numpy.save({}, {"format": f"tandem-ddpg-{version}"}) for version in (1, 2))],
    ids=["empty", "text", "no tensors", "later format"],
)
def test_a_damaged_or_later_file_is_refused(tmp_path, content):
    (path := tmp_path / "maddpg.safetensors").write_bytes(content)
    with pytest.raises(InputError, match="train anew"):
        load_training(path)
