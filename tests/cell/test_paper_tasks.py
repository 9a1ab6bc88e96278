import numpy as np
import pytest

from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.workload import Workload
from tandem.core.errors import InputError
from tandem.policy.selector import GatedStrategy
from tandem.studies.measured_network import MeasuredNetwork
from tests.cell.toy import EXIT1, EXIT2, JPEG, PAPER, means, workload


def gated(rung, *thresholds):
    return GatedStrategy(rung.name, rung.kind, rung.exit, rung.codec, rung.tail, thresholds=thresholds)


def test_a_task_takes_its_three_stages_and_earns_the_papers_reward():
    found = means(Cell(workload(), PAPER.changed(min_accuracy=0.5, accuracy_weight=0.9), 0), JPEG)
    expected = {"vehicle_ms": 1, "link_ms": 5, "latency_ms": 16, "accuracy": 0.75, "bytes": 5000, "dropped": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["reward"] == pytest.approx(1 - 16 / 100 + 0.9 * 0.25 / 0.5)
    assert found["edge_load"] == pytest.approx(0.1)


def test_times_come_from_flops_and_gflops():
    settings = PAPER.changed(times="flops", vehicle_gflops=2, edge_gflops=10)
    assert means(Cell(workload(), settings, 0), EXIT2)["latency_ms"] == pytest.approx(5)
    assert means(Cell(workload(), settings, 0), JPEG)["latency_ms"] == pytest.approx(5 + 1)


@pytest.mark.parametrize(("sharing", "link_ms"), [("even", 20), ("demand", 5)])
def test_idle_vehicles_keep_their_blocks_only_if_they_are_shared_evenly(sharing, link_ms):
    cell = Cell(workload(), PAPER.changed(vehicles=4, sharing=sharing), 0)
    assert cell.step([JPEG, EXIT1, EXIT1, EXIT1]).link_ms == pytest.approx([link_ms, 0, 0, 0])


@pytest.mark.parametrize("sharing", ["even", "demand"])
def test_a_link_a_little_too_slow_loses_every_task_and_recovers(sharing):
    cell = Cell(workload(), PAPER.changed(sharing=sharing, link_mbps=0.36), 0)
    found = means(cell, JPEG, 6, 3)
    assert (found["dropped"], found["accuracy"], found["latency_ms"]) == pytest.approx((1, 0, 200))
    cell.change(link_mbps=8)
    assert 0 < cell.step([JPEG]).dropped[0] < 0.4
    assert cell.step([JPEG]).dropped[0] == 0


def test_server_only_fares_as_in_the_paper():
    network = MeasuredNetwork.open("vgg16")
    vgg16, rung = Workload(network.manifest, network.test), network.manifest.strategy("input-float32-exit4")
    slow, usual, fast = (
        means(Cell(vgg16, CellSettings(tasks_per_s=rate, deadline_ms=4.7), 100), rung, 200) for rate in (50, 150, 210)
    )
    assert (slow["dropped"], slow["latency_ms"]) == (0, pytest.approx(6, abs=0.3))
    assert 0.65 < usual["accuracy"] < 0.82
    assert fast["accuracy"] == 0 and 9 < fast["latency_ms"] < 10


@pytest.mark.parametrize("interval_s", [0, 0.3, 3])
def test_the_cell_agrees_with_a_loop_over_tasks_however_time_is_cut(interval_s):
    settings = PAPER.changed(
        vehicles=4, tasks_per_s=40, deadline_ms=45, link_mbps=7, edge_speed=1.15, interval_s=interval_s
    )
    cell, plans = Cell(workload(), settings, 3), [JPEG, JPEG, EXIT2, JPEG]
    intervals = [cell.step(plans) for _ in range(120 // settings.frames)]
    counts = sum(each.tasks for each in intervals)
    arrivals = sorted((25 * (k + cell.phases[v]), k, v) for k in range(120) for v in (0, 1, 3))
    free_ms, latency_ms, late = 0.0, np.array([0, 0, 10.0 * counts[2], 0]), np.zeros(4)
    for at_ms, frame, vehicle in arrivals:  # only the edge has a queue
        free_ms = min(max(free_ms, at_ms + 1 + 40 * 4 / 7) + 10 / 1.15, at_ms + 90)
        latency_ms[vehicle] += (free_ms - at_ms) * (frame < counts[vehicle])
        late[vehicle] += free_ms - at_ms > 45 and frame < counts[vehicle]
    assert counts.min() > 110 and 30 < late.sum() < 330
    assert sum(each.tasks * each.latency_ms for each in intervals) == pytest.approx(latency_ms)
    assert sum(each.tasks * each.dropped for each in intervals) == pytest.approx(late)


@pytest.mark.parametrize(
    ("strategy", "latency_ms", "accuracy"),
    [
        (gated(EXIT2, 0.0), 4, 0.5),
        (gated(EXIT2, 0.5), (4 + 11) / 2, 1.0),
        (gated(EXIT2, 1.0), 11, 0.75),
        (gated(JPEG, 0.5), 6 + (4 + 11) / 2, 1.0),
        (gated(EXIT1), 4, 0.5),
    ],
)
def test_confident_tasks_stop_at_an_early_exit(strategy, latency_ms, accuracy):
    found = means(Cell(workload(), PAPER, 0), strategy, 6)
    assert (found["latency_ms"], found["accuracy"]) == pytest.approx((latency_ms, accuracy), rel=0.03)


def test_a_task_that_stops_before_the_split_sends_nothing():
    network = MeasuredNetwork.open("alexnet")
    alexnet, rung = Workload(network.manifest, network.test), network.strategy_for("exit2", "conv4")
    settings = CellSettings(vehicles=1, tasks_per_s=50, blocks=2000, interval_s=50)
    found = means(Cell(alexnet, settings, 0), gated(rung, 0.9), 5, 1)
    first, last = (network.test.strategies[name] for name in network.exits)
    is_sure = np.array(first.confidence) >= 0.9
    assert found["sent"] == pytest.approx(1 - is_sure.mean(), abs=1e-3)
    assert found["accuracy"] == pytest.approx(np.where(is_sure, first.correctness, last.correctness).mean(), abs=2e-3)


def test_too_few_thresholds_are_refused():
    with pytest.raises(InputError, match="thresholds"):
        Cell(workload(), PAPER, 0).step([gated(EXIT2)])
