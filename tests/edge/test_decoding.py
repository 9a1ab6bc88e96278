import numpy as np
import pytest

from tandem.coding.features import FeatureCoder, Tables
from tandem.core.errors import PayloadError
from tandem.edge.decoding import Decoders

LATENTS = np.random.default_rng(0).laplace(0, 2, (4, 6, 8, 5)).astype(np.float32)
TABLES = Tables.fit(LATENTS, np.ones(5, np.float32))
STORED, PAYLOAD = TABLES.model_dump_json().encode(), FeatureCoder(TABLES).encode(LATENTS[:1])


@pytest.fixture
def decoders():
    started = Decoders(1)
    yield started
    started.close()


def test_a_malformed_payload_is_refused_and_the_next_is_decoded(decoders):
    with pytest.raises(PayloadError, match="not a feature bitstream"):
        decoders.decode(STORED, b"junk")
    assert np.array_equal(decoders.decode(STORED, PAYLOAD), np.rint(LATENTS[:1]))


def test_a_process_that_dies_costs_one_request(decoders):
    with pytest.raises(PayloadError, match="decoder ended"):
        decoders.decode(b"tables that crash it", PAYLOAD)
    assert np.array_equal(decoders.decode(STORED, PAYLOAD), np.rint(LATENTS[:1]))
