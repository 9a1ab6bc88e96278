import math

import pytest

from tandem.policy.link_estimate import UPLINK_OVERHEAD_BYTES, LinkEstimate

SIZE = 5000 - UPLINK_OVERHEAD_BYTES  # takes 40 ms at 1 Mbit/s


def link_after(*transfers_ms):
    """A request every 0.2 s, the last of which ends at 0 s."""
    link = LinkEstimate()
    link.observe_probe(40, -100)
    for number, transfer_ms in enumerate(transfers_ms):
        end_s = 0.2 * (number + 1 - len(transfers_ms))
        link.observe_start(number, SIZE, 0, end_s - (40 + transfer_ms) / 1e3)
        link.observe_end(number, 40 + transfer_ms, end_s)
    return link


def test_the_rate_is_what_requests_take_beyond_the_round_trip():
    assert link_after(40).outlook(0).rate_bps == pytest.approx(1e6)


def test_time_behind_an_earlier_request_is_backlog_and_no_fall_of_the_rate():
    link = link_after(40)
    for number in (1, 2, 3):
        link.observe_start(number, SIZE, 5, 0)
    assert link.outlook(0.01)[2:] == pytest.approx((110, 75))
    for number in (1, 2, 3):
        link.observe_end(number, 40 + 40 * number, 0.045 + 0.04 * number)
    outlook = link.outlook(0.165)
    assert (outlook.rate_bps, outlook.backlog_ms, outlook.due_ms) == (pytest.approx(1e6), 0, math.inf)


def test_a_reply_that_is_overdue_tells_of_a_backlog_before_it_comes():
    link = link_after(40)
    link.observe_start(1, SIZE, 0, 0)
    link.observe_start(2, SIZE, 0, 0.06)
    assert link.outlook(0.1).backlog_ms < 30 and link.outlook(0.3).backlog_ms > 200


def test_one_slow_request_moves_the_rate_little_and_many_move_it_all_the_way():
    assert link_after(*[40] * 30, 160).outlook(0).rate_bps > 7e5
    assert link_after(*[40] * 30, *[160] * 15).outlook(0).rate_bps < 3.2e5


def test_a_rate_that_swings_has_a_spread():
    assert (
        link_after(*[40] * 80).outlook(0).rate_spread < 0.1 < 0.6 < link_after(*[30, 120] * 40).outlook(0).rate_spread
    )


def test_an_unused_link_seems_ever_wider_so_that_it_is_tried_again():
    assert [link_after(40).outlook(now_s).rate_bps for now_s in (1, 2, 1e6)] == pytest.approx([2e6, 4e6, 50e6])


def test_probes_that_met_a_queue_are_ignored_and_steady_or_quick_ones_are_believed():
    link, seen_ms = LinkEstimate(), []
    for round_trip_ms in (20, 90, 300, 150, 400, 400, 400, 20):
        link.observe_probe(round_trip_ms, 0)
        seen_ms.append(link.rtt_ms)
    assert seen_ms == [20] * 6 + [400, 20]


def test_a_request_that_is_quicker_than_the_probes_shows_that_they_met_a_queue():
    link = link_after(40)
    for _ in range(3):
        link.observe_probe(100, 0)
    link.observe_start(1, SIZE, 0, 0)
    link.observe_end(1, 50, 0.05)
    assert link.rtt_ms == 40
    assert link.outlook(0.05).rate_bps < 4e6
