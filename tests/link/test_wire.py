import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.core.errors import PayloadError
from tandem.link.wire import MAX_REPLY_BYTES, MAX_REQUEST_BYTES, Reply, Request, Status

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
counters = st.integers(0, 2**32 - 1)
times_ms = counters.map(lambda us: us / 1e3)
requests = st.builds(Request, counters, counters, st.binary(min_size=8, max_size=8), times_ms, st.binary())
replies = st.builds(Reply, st.sampled_from(Status), counters, times_ms, times_ms, st.binary())


@quick
@given(requests | replies)
def test_a_message_survives_the_wire(message):
    assert type(message).decode(message.encode()) == message


@quick
@given(st.sampled_from([Request, Reply]), st.sampled_from([b"", b"\1", b"\1\0"]), st.binary(max_size=60))
def test_any_bytes_are_read_exactly_or_refused(kind, start, rest):
    try:
        message = kind.decode(start + rest)
    except PayloadError:
        return
    assert message.encode() == start + rest


def test_the_bytes_of_version_1_never_change():
    assert Request(1, 2, b"tail-id!", 0.003, b"P").encode() == b"\1\1\0\0\0\2\0\0\0tail-id!\3\0\0\0P"
    assert Reply(Status.SKIPPED, 2, 0.003, 0.004, b"B").encode() == b"\1\1\2\0\0\0\3\0\0\0\4\0\0\0B"


def test_time_that_has_run_out_is_sent_as_none():
    assert Request.decode(Request(0, 0, bytes(8), -5, b"").encode()).time_left_ms == 0


@pytest.mark.parametrize(
    ("kind", "message", "fault"),
    [
        (Request, b"", "has 0 bytes"),
        (Request, b"\2", "wire format 2.*same release"),
        (Request, b"\1" + bytes(MAX_REQUEST_BYTES), f"to {MAX_REQUEST_BYTES}"),
        (Reply, b"\1" + bytes(MAX_REPLY_BYTES), f"to {MAX_REPLY_BYTES}"),
        (Reply, b"\1\x09" + bytes(12), "unknown status 9"),
    ],
    ids=["empty", "newer", "huge request", "huge reply", "status"],
)
def test_a_malformed_message_says_what_is_wrong(kind, message, fault):
    with pytest.raises(PayloadError, match=fault):
        kind.decode(message)


def test_a_refusal_is_one_printable_line():
    assert Reply(Status.MALFORMED, 0, 0, 0, b"no\n\x1b[2Jway").refusal == "no  [2Jway"
