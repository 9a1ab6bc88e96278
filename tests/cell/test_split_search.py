import pytest

from tandem.cell.split_search import search_splits
from tests.cell.toy import EXIT2, JPEG, PAPER, workload


def test_strategies_come_in_the_order_of_their_latency():
    first, second = search_splits(workload(), PAPER.changed(edge_speed=10), [EXIT2, JPEG], intervals=2)
    assert (first.strategy.name, first.latency_ms) == ("jpeg", pytest.approx(1 + 5 + 1))
    assert (second.strategy.name, second.latency_ms) == ("exit2", pytest.approx(10))


def test_a_queue_counts_against_a_strategy_that_is_quicker_alone():
    crowded = PAPER.changed(edge_speed=10, vehicles=200, link_mbps=1600)
    first, second = search_splits(workload(), crowded, [JPEG, EXIT2], intervals=3)
    assert first.strategy.name == "exit2"
    assert second.drop_share > 0.5
