import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.replay.synthetic import SYNTHETIC, synthetic_trace
from tandem.replay.trace import Bottleneck, Trace


def trace_of(*rates_bps):
    return Trace.of_rates("test", np.arange(len(rates_bps) + 1.0), np.array(rates_bps, float))


def test_a_write_takes_its_bytes_and_each_packets_header():
    assert Bottleneck(trace_of(8000)).send(2 * 1448, 0) == pytest.approx(3.0)


def test_writes_queue_through_an_outage_and_round_the_loop():
    uplink = Bottleneck(trace_of(8000, 0, 0))
    assert [uplink.send(448, 0.25) for _ in range(3)] == pytest.approx([0.75, 3.25, 3.75])


def test_capacity_that_nobody_used_is_gone():
    assert Bottleneck(trace_of(8000)).send(448, 100) == pytest.approx(100.5)


def test_nothing_passes_a_dead_link():
    assert Bottleneck(trace_of(0)).send(1, 0) == math.inf


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([0, 1e4, 3e5, 7e6]), min_size=1, max_size=6).filter(any),
    st.lists(st.tuples(st.floats(0, 3), st.integers(0, 50_000)), min_size=1, max_size=20),
)
def test_writes_pass_in_order_and_no_faster_than_the_trace(rates_bps, writes):
    trace = trace_of(*rates_bps)
    uplink, now_s, last_s = Bottleneck(trace), 0.0, 0.0
    for pause_s, size in writes:
        now_s += pause_s
        done_s = uplink.send(size, now_s)
        assert trace.bytes_by(done_s) - trace.bytes_by(max(now_s, last_s)) == pytest.approx(size * 1.036, abs=60)
        assert done_s > max(now_s, last_s)
        last_s = done_s


@pytest.mark.parametrize("name", SYNTHETIC)
def test_a_synthetic_trace_is_as_its_recipe_says_each_time(name):
    trace, recipe = synthetic_trace(name), SYNTHETIC[name]
    assert trace.total_bytes == synthetic_trace(name).total_bytes and trace.duration_s == 120
    assert trace.longest_outage_s == max((until - start for start, until in recipe.outages_s), default=0)
    assert 0.6 < trace.mean_bps / recipe.median_bps < 2
