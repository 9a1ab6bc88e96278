import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.cli.times import span_ms
from tandem.core.errors import InputError

AT_MS = 1_803_909_600_000  # 2027-03-01 14:00 UTC
HOUR_MS = 3_600_000


@pytest.mark.parametrize(
    ("text", "zone", "first_ms", "length_ms"),
    [
        ("2027-03-01T14:00:00Z", "", AT_MS, 1000),
        ("2027-03-01T14:00:00.250+00:00", "", AT_MS + 250, 1),
        (" 2027-03-01  14:00 UTC", "+09:00", AT_MS, 60_000),
        ("2027/3/1 15:00+0100", "", AT_MS, 60_000),
        ("2027-03-01 19:30", "+05:30", AT_MS, 60_000),
        ("2027-03-01 10:30 -03:30", "", AT_MS, 60_000),
        ("1 Mar 2027 3pm Europe/Berlin", "", AT_MS, HOUR_MS),
        ("March 1, 2027, 9:00 AM", "America/New_York", AT_MS, 60_000),
        ("2027-03-01 9:00 America/New_York", "", AT_MS, 60_000),
        ("2027-03-01", "utc", AT_MS - 14 * HOUR_MS, 24 * HOUR_MS),
        ("2027-03-28", "Europe/Berlin", AT_MS + (27 * 24 - 15) * HOUR_MS, 23 * HOUR_MS),
        ("1803909600", "", AT_MS, 1000),
    ],
)
def test_a_time_covers_all_of_its_last_unit(text, zone, first_ms, length_ms):
    assert span_ms(text, text, zone) == (first_ms, first_ms + length_ms - 1)


def test_times_may_be_counted_back_from_now(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: AT_MS / 1e3)
    assert span_ms("1.5 hours ago", "now", "") == (AT_MS - 1.5 * HOUR_MS, AT_MS)
    start_ms, end_ms = span_ms("yesterday", "today", "UTC")
    assert end_ms - start_ms == 48 * HOUR_MS - 1


@pytest.mark.parametrize(
    ("text", "zone", "cause"),
    [
        ("2027-03-01 14:00", "", "names no time zone"),
        ("2027-03-01 14:00 CST", "", "not a zone"),
        ("2027-03-01", "../../etc/passwd", "not a zone"),
        ("01/03/2027 14:00Z", "", "Can't read"),
        ("2027-02-30Z", "", "Can't read"),
        ("2027-03-01 14pm Z", "", "Can't read"),
        ("2027-10-31 02:30", "Europe/Berlin", "twice or never"),
        ("2027-03-28 02:30", "Europe/Berlin", "twice or never"),
    ],
)
def test_nothing_is_guessed(text, zone, cause):
    with pytest.raises(InputError, match=cause):
        span_ms(text, "", zone)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(min_size=1) | st.from_regex(r"\d{4}-\d\d?-\d\d? \d\d?:\d\d ?[-+a-zA-Z/\d]{0,5}", fullmatch=True))
def test_any_text_is_a_span_or_one_message(text):
    try:
        start_ms, end_ms = span_ms(text, text, "local")
    except InputError:
        return
    assert 0 <= start_ms <= end_ms
