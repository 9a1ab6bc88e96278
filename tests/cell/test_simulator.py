import re
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from tandem.cell.cameras import Plan
from tandem.cell.environment import CellEnv
from tandem.cell.running import held_plan, run
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.core.errors import InputError
from tandem.core.strategy import Strategy
from tandem.policy.auto import AutoSelector
from tandem.policy.selector import Observation
from tests.cell.toy import EXIT1, EXIT2, JPEG, LARGE, PAPER, TANDEM, VIDEO, workload

RADIO = {"vehicles": 4, "link_mbps": 0, "fading": True, "blocks": 20}
either_kind = pytest.mark.parametrize(
    "settings", [PAPER.changed(**RADIO), TANDEM.changed(**RADIO)], ids=["paper", "tandem"]
)


@either_kind
def test_channels_depend_on_the_seed_and_not_on_the_choices(settings):
    cells = [Cell(workload(), settings, seed) for seed in (5, 5, 6)]
    for cell, first in zip(cells, (JPEG, EXIT2, JPEG), strict=True):
        for plan in (first, first, EXIT1, EXIT1, JPEG):
            cell.step([plan] * 4)
    same, other = (np.array(cell.step([JPEG] * 4)) for cell in cells[1:])
    assert np.array(cells[0].step([JPEG] * 4)) == pytest.approx(same)
    assert other != pytest.approx(same)


@either_kind
def test_a_copy_has_the_same_future_and_leaves_the_cell_alone(settings):
    cell = Cell(workload(), settings, 0)
    cell.step([LARGE] * 4)
    cell.copy().step([EXIT1] * 4)
    assert np.array_equal(cell.copy().step([VIDEO] * 4), cell.step([VIDEO] * 4))


@either_kind
def test_observations_have_the_papers_five_values(settings):
    cell = Cell(workload(), settings, 0)
    interval, values = cell.step([JPEG] * 4), cell.paper_observations()
    assert values.tolist() == [
        [each.latency_ms, each.link_ms, each.rate_bps, each.deadline_ms, each.min_accuracy]
        for each in cell.observations()
    ]
    assert np.array_equal(values[:, 0], interval.latency_ms)
    assert values[:, 1] == pytest.approx(interval.link_ms, rel=0.5 * (settings.tasks == "tandem"))  # a median


def test_those_who_stay_get_the_blocks_of_those_who_leave():
    cell = Cell(workload(), PAPER.changed(vehicles=3, edge_speed=1000), 0)
    cell.set_present([True, False, False])
    interval = cell.step([JPEG, None, JPEG])
    assert (interval.link_ms[0], *interval.tasks[1:], *interval.reward[1:]) == pytest.approx((5, 0, 0, 0, 0))
    cell.set_present([True] * 3)
    assert cell.observations()[0].rate_bps == pytest.approx(8e6 / 3)
    cell.step([JPEG] * 3)
    assert cell.step([JPEG] * 3).link_ms == pytest.approx(15)


@pytest.mark.parametrize("kind", ["detect", "classify"])
@pytest.mark.parametrize("sharing", ["even", "demand"])
@either_kind
@pytest.mark.filterwarnings("error")
def test_no_task_is_lost_or_counted_twice_while_everything_changes(settings, sharing, kind):
    cell, random = Cell(workload(kind), settings.changed(sharing=sharing), 0), np.random.default_rng(0)
    choices, made, settled = [EXIT1, EXIT2, JPEG, LARGE, VIDEO, Plan(VIDEO, 3), Plan(LARGE, 2, EXIT2)], 0, 0
    for number in range(90):
        values = {"blocks": [1, 5, 200], "tasks_per_s": [3, 30, 150], "deadline_ms": [3, 50, 400], "rtt_ms": [0, 300]}
        values |= {"edge_speed": [0.1, 10], "vehicle_speed": [0.05, 1, 5], "interval_s": [0, 0.3]}
        cell.change(**{name: random.choice(each).item() for name, each in values.items()})
        cell.set_present(random.random(4) < 0.7 * (number < 80))
        cell.change(interval_s=1 if number >= 80 else cell.settings.interval_s)
        interval = cell.step([choices[each] for each in random.integers(0, len(choices), 4)])
        made, settled = made + cell.present * cell.settings.frames, settled + interval.tasks
        assert np.isfinite(interval).all() and np.isfinite(cell.paper_observations()).all()
        assert (interval.accuracy >= 0).all() and (interval.accuracy <= 0.9 + 1e-9).all()
    assert np.array_equal(made, settled)


@pytest.mark.parametrize("every", [1, 2, 3, 4, 7, 30])
def test_a_selectors_pace_is_found_by_asking_it(every):
    class Paced:
        def choose(self, observation):
            return LARGE if observation.since_sent_ms >= every * 100 else EXIT2

    assert held_plan(Paced(), Observation(90, {}, frame_interval_ms=100)) == (
        LARGE,
        every,
        EXIT2 if every > 1 else None,
    )


def test_a_run_can_change_the_link_and_counts_the_choices():
    toy = workload()
    cell = Cell(toy, TANDEM, 0)
    done = run(cell, [AutoSelector(toy.ladder)], 20, lambda each, at: each.change(link_mbps=8 if at < 10 else 0.01))
    assert done.intervals.from_edge[5:10].min() == 1 and done.means(12)["from_edge"] == 0
    assert done.strategies["large"] >= 10 and done.strategies.total() == 20


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda cell: cell.step([EXIT1, EXIT1]), "strategy for each"),
        (lambda cell: cell.step([None]), "strategy for each"),
        (lambda cell: cell.step(["exit1"]), "strategy for each"),
        (lambda cell: cell.step([Strategy("nope", "local", "nope")]), "no strategy 'nope'"),
        (lambda cell: cell.step([Strategy("jpeg", "pixels", "nope", "jpeg", "exit2")]), "no exit 'nope'"),
        (lambda cell: cell.step([Plan(JPEG, 0)]), "1 or more"),
        (lambda cell: cell.step([Plan(JPEG, 2, Strategy("nope", "local", "nope"))]), "no strategy 'nope'"),
        (lambda cell: cell.change(block=5), "Did you mean blocks"),
        (lambda cell: cell.change(vehicles=5), "new cell"),
        (lambda cell: cell.change(vehicles=2000, tasks_per_s=1000), "1,000,000 tasks"),
        (lambda cell: cell.set_present([True, False]), "each"),
        (lambda cell: run(cell, [], 1), "selector for each"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_cell_as_it_was(mistake, message):
    cell, untouched = (Cell(workload(), PAPER, 0) for _ in range(2))
    with pytest.raises(InputError, match=message):
        mistake(cell)
    assert np.array_equal(cell.step([JPEG]), untouched.step([JPEG]))


@either_kind
def test_the_environment_passes_pettingzoos_tests(settings):
    parallel_api_test(CellEnv(workload(), settings, intervals=20), num_cycles=30)
    parallel_seed_test(lambda: CellEnv(workload(), settings, intervals=20))


def test_an_episode_gives_the_cells_rewards_and_ends():
    environment = CellEnv(workload(), TANDEM, intervals=1)
    environment.reset(seed=4)
    with pytest.raises(InputError, match="from 0 to 4"):
        environment.step({"vehicle_0": 5})
    observations, rewards, _, is_over, infos = environment.step({"vehicle_0": 4})
    assert rewards["vehicle_0"] == infos["vehicle_0"]["accuracy"] == pytest.approx(0.9)
    assert observations["vehicle_0"] in environment.observation_space("vehicle_0")
    assert is_over["vehicle_0"] and not environment.agents


def test_the_manual_names_every_setting_and_its_example_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs/cell.md").read_text()
    assert [name for name in CellSettings.model_fields if f"`{name}`" not in manual] == []
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert "'dropped': 0.00" in capsys.readouterr().out
