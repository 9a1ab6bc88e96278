import threading

import pytest

from tandem.core.errors import InputError
from tandem.sources.prefetch import prefetched


def test_frames_are_read_ahead_but_only_a_few():
    read, is_ahead = [], threading.Event()

    def frames():
        for number in range(1000):
            read.append(number)
            if number == 2:
                is_ahead.set()
            yield number

    stream = prefetched(frames())
    assert next(stream) == 0
    assert is_ahead.wait(30)
    stream.close()
    assert len(read) < 10


def test_an_error_comes_after_the_frames_before_it():
    def frames():
        yield from range(7)
        raise InputError("unplugged")

    stream = prefetched(frames())
    assert [next(stream) for _ in range(7)] == list(range(7))
    with pytest.raises(InputError, match="unplugged"):
        next(stream)
