import math
import struct
from dataclasses import astuple

from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.link.report import Report, read_probe
from tandem.link.wire import TAIL_ID_BYTES

REPORT = Report("0123456789abcdef", 2, 10.0, 100.0, 20.0, 1.5, 0.25)
TAIL = b"a tail.."


def test_a_probe_may_hold_a_question_a_report_both_or_neither():
    assert [read_probe(each) for each in (b"", TAIL)] == [(b"", None), (TAIL, None)]
    assert [read_probe(each + REPORT.encode()) for each in (b"", TAIL)] == [(b"", REPORT), (TAIL, REPORT)]
    assert len(REPORT.encode()) == 20 != TAIL_ID_BYTES  # or an earlier edge would take it for a question


def test_a_report_of_a_later_format_or_with_no_number_is_passed_over():
    later, broken = b"\2" + REPORT.encode()[1:], REPORT.encode()[:-2] + struct.pack("<e", math.nan)
    assert read_probe(TAIL + later) == read_probe(TAIL + broken) == (TAIL, None)


def test_values_too_large_to_write_are_cut():
    assert read_probe(Report("0" * 16, 999, 1e9, 1e9, 1e9, math.inf, 1e9).encode())[1].link_mbps == 50


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.binary(min_size=19, max_size=19))
def test_any_report_is_within_bounds(content):
    if report := read_probe(b"\1" + content)[1]:
        assert all(0 <= each <= 10_000 for each in astuple(report)[1:])
        assert min(report.exits, report.frames_per_s, report.deadline_ms, report.link_mbps, report.vehicle_speed) > 0
