from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.core.answers import Detections
from tandem.core.errors import PayloadError
from tandem.link.pretrained import MAX_PIXELS, decode_boxes, decode_picture, encode_boxes, encode_picture

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("size", [(1, 1), (240, 320), (374, 1242), (2160, 3840), (1, 9000), (9000, 2)])
def test_a_frame_of_any_size_arrives_in_its_own_shape(size):
    image = decode_picture(encode_picture(np.full((*size, 3), (200, 90, 30), np.uint8)))
    height, width = image.shape[:2]
    assert height * width <= min(MAX_PIXELS, size[0] * size[1])
    assert abs(height * size[1] - width * size[0]) <= max(size)
    np.testing.assert_allclose(image[0, 0], (200, 90, 30), atol=4)


def test_boxes_come_back_in_the_frames_pixels_with_their_names():
    sent = Detections(np.float32([[10, 20, 50, 40]]), np.float32([0.75]), np.array([1]), ("N/A", 'a "道"'))
    found = decode_boxes(encode_boxes(sent, (100, 50)), (1000, 500))
    np.testing.assert_allclose(found.xyxy, [[100, 200, 500, 400]], atol=0.1)
    assert (found.names, found.scores.tolist()) == (['a "道"'], [0.75])
    assert len(decode_boxes(encode_boxes(sent[:0], (100, 50)), (1000, 500))) == 0


@pytest.mark.parametrize("reply", [b"", b'[["a"],[[1,1,0,0,1,1]]]', b'[["a"],[[0,NaN,0,0,1,1]]]', b"[" * 9999])
def test_a_malformed_reply_is_refused(reply):
    with pytest.raises(PayloadError):
        decode_boxes(reply, (10, 10))


@quick
@given(st.integers(0, 200), st.binary(max_size=8))
def test_a_damaged_picture_is_refused_or_stays_within_the_limit(place, damage):
    payload = encode_picture(np.zeros((16, 16, 3), np.uint8))
    with suppress(PayloadError):
        assert decode_picture(payload[:place] + damage + payload[place + len(damage) :]).size <= 3 * MAX_PIXELS
