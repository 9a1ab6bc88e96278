import contextlib
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tandem.coding.pixels import PngCoder, RawCoder
from tandem.core.errors import PayloadError

IMAGE = np.arange(24, dtype=np.uint8).reshape(1, 3, 2, 4)
quick = settings(max_examples=25, derandomize=True, deadline=None)


@quick
@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3)), st.sampled_from([RawCoder, PngCoder]))
def test_any_image_comes_back_exactly(image, kind):
    coder = kind(image.shape[1], image.shape[0], image.shape[2])
    assert np.array_equal(coder.decode(coder.encode(image[None])), image[None])


def test_another_reader_sees_the_channels_side_by_side_and_transposed():
    read = cv2.imdecode(np.frombuffer(PngCoder(2, 3, 4).encode(IMAGE), np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(read, np.hstack([IMAGE[0, :, :, channel].T for channel in range(4)]))


@pytest.mark.parametrize("kind", [RawCoder, PngCoder])
def test_a_payload_that_is_cut_or_extended_is_refused(kind):
    payload = kind(2, 3, 4).encode(IMAGE)
    for broken in (*(payload[:end] for end in range(len(payload))), payload + b"\0"):
        with pytest.raises(PayloadError):
            kind(2, 3, 4).decode(broken)


@pytest.mark.parametrize("packed", [zlib.compress(bytes(1 << 20)), zlib.compress(b"\1" * 26), b"no zlib"])
def test_a_png_with_too_many_rows_a_filter_or_no_stream_is_refused(packed):
    coder = PngCoder(2, 3, 4)
    with pytest.raises(PayloadError):
        coder.decode(coder._file(packed))


@quick
@given(st.integers(0, 80), st.integers(0, 255))
def test_a_changed_byte_never_gives_another_image(place, value):
    payload = bytearray(PngCoder(2, 3, 4).encode(IMAGE))
    payload[place] = value
    with contextlib.suppress(PayloadError):
        assert np.array_equal(PngCoder(2, 3, 4).decode(bytes(payload)), IMAGE)
