import math
from dataclasses import replace

import pytest

from tandem.cell.bound import bound
from tandem.cell.cameras import Plan
from tandem.cell.running import play, run
from tandem.cell.scenario import overloaded
from tandem.cell.simulator import Cell
from tandem.policy.auto import AutoSelector
from tests.cell.toy import EXIT1, EXIT2, JPEG, LARGE, PAPER, TANDEM, VIDEO, workload

TOY = workload()
NEXT_FRAME = 0.9 * math.exp(-100 / 280)  # of its gain, that an answer keeps


def test_with_room_for_all_it_is_the_best_strategy():
    best = bound(Cell(TOY, TANDEM, 0), 5, start=2)
    ran = play(Cell(TOY, TANDEM, 0), lambda _: [LARGE], 5).means(2)
    for name in ("tasks", "accuracy", "reward", "latency_ms", "bytes", "edge_load", "from_edge"):
        assert best[name] == pytest.approx(ran[name])


def test_an_edge_that_is_offered_150_percent_takes_two_frames_of_three():
    settings = overloaded(TOY, 10).changed(link_mbps=1000)
    assert settings.edge_workers * settings.edge_speed == pytest.approx(10 * 10 * 0.020 / 1.5)
    best = bound(Cell(TOY, settings, 0), 3)
    assert (best["edge_load"], best["sent"]) == pytest.approx((1, 2 / 3))
    assert best["accuracy"] == pytest.approx(0.75 + 0.15 * (2 + NEXT_FRAME) / 3)


@pytest.mark.parametrize("sharing", ["even", "demand"])
def test_a_thin_link_is_filled_and_no_more(sharing):
    settings = PAPER.changed(vehicles=4, link_mbps=0.8, deadline_ms=1000, latency_weight=0, sharing=sharing)
    best = bound(Cell(TOY, settings.changed(edge_speed=100), 0), 2)
    # A vehicle has 2,500 bytes a frame: 1,000 for video, and with the rest 3 frames of 8 can have 5,000.
    assert (best["air_load"], best["accuracy"]) == pytest.approx((1, 0.85 + 0.05 * 3 / 8))


def test_it_follows_vehicles_that_leave_and_leaves_the_cell_as_it_was():
    cell = Cell(TOY, overloaded(TOY, 10).changed(link_mbps=1000), 0)
    best = bound(cell, 4, lambda each, at: each.set_present([at < 2 or vehicle < 5 for vehicle in range(10)]))
    assert best["tasks"] == 30 and best["sent"] == pytest.approx((20 * 2 / 3 + 10) / 30)
    assert cell.now_ms == 0 and cell.present.all()


@pytest.mark.parametrize("kind", ["detect", "classify"])
@pytest.mark.parametrize(
    "settings",
    [
        TANDEM.changed(vehicles=8, link_mbps=0, blocks=6),
        TANDEM.changed(vehicles=3, rtt_ms=150, sharing="even"),
        TANDEM.changed(vehicles=3, vehicle_speed=0.05, latency_weight=0.1),
        PAPER.changed(vehicles=8, link_mbps=0, blocks=8, fading=True, latency_weight=0.1, sharing="demand"),
        PAPER.changed(vehicles=8, vehicle_speed=0.02, edge_speed=0.3),
    ],
)
def test_no_plan_and_no_selector_beats_it(kind, settings):
    toy = workload(kind)
    rungs = [replace(each, exit=name) for each in (JPEG, VIDEO, LARGE) for name in ("exit1", "exit2")]
    plans = [EXIT1, EXIT2, *(Plan(each, every, replace(EXIT2, wait_ms=90)) for each in rungs for every in (1, 2))]
    runs = [play(Cell(toy, settings, 1, False), lambda _, plan=plan: [plan] * settings.vehicles, 4) for plan in plans]
    runs.append(run(Cell(toy, settings, 1), [AutoSelector(toy.ladder)] * settings.vehicles, 4))
    best = bound(Cell(toy, settings, 1), 4, start=1)["reward"]
    assert max(each.means(1)["reward"] for each in runs) <= best + 1e-9
