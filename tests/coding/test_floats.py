import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tandem.bundle.manifest import Float32Codec
from tandem.coding.floats import Float32Coder
from tandem.core.errors import PayloadError


def test_a_tensor_comes_back_exactly_from_four_bytes_a_value():
    tensor = np.random.default_rng(0).normal(size=(1, 3, 2, 4)).astype(np.float32).transpose(0, 2, 3, 1)
    coder = Float32Coder((2, 4, 3))
    assert len(payload := coder.encode(tensor)) == 96
    assert np.array_equal(coder.decode(payload), tensor)


@pytest.mark.parametrize("payload", [b"", bytes(7), bytes(12), np.array([0, np.nan], "<f4").tobytes()])
def test_a_wrong_size_or_a_value_that_is_no_number_is_refused(payload):
    with pytest.raises(PayloadError):
        Float32Coder((2,)).decode(payload)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.binary(min_size=8, max_size=8))
def test_any_payload_that_is_accepted_is_its_tensors_only_one(payload):
    coder = Float32Coder((2,))
    if np.isfinite(np.frombuffer(payload, "<f4")).all():
        assert coder.encode(coder.decode(payload)) == payload
    else:
        with pytest.raises(PayloadError):
            coder.decode(payload)


def test_a_decoder_that_restores_nothing_is_refused():
    with pytest.raises(ValidationError, match="or neither"):
        Float32Codec(source="latent", shape=(2,), decoder="decoder")
