import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tandem.coding.chain import Chain
from tandem.coding.changes import ChangeCoder, ChangeTables
from tandem.coding.features import Tables
from tandem.core.errors import KeyWanted, PayloadError
from tests.coding.test_ans import plainly
from tests.coding.test_features import quick, sparse_latents

STEP = 0.5


def drifting(seed, frames=24):
    """Latents in which most cells change a little from frame to frame, and some wholly."""
    random, fresh = np.random.default_rng(seed), sparse_latents(seed, frames, (8, 12), 16, busy_share=0.5)
    latents = [fresh[0]]
    for each in fresh[1:]:
        drifted = latents[-1] * random.normal(1, 0.1, each.shape).astype(np.float32)
        latents.append(np.where(random.random((8, 12, 1)) < 0.15, each, drifted))
    return np.stack(latents)


def tables_for(latents):
    tables = Tables.fit(latents, np.full(latents.shape[-1], STEP, np.float32))
    return tables, ChangeTables.fit(tables, latents[:-1], latents[1:])


TABLES = tables_for(drifting(0))
CODER = ChangeCoder(*TABLES)
DRIVE = drifting(1)[:, None]


def test_a_stream_gives_the_latents_of_key_frames_in_far_fewer_bytes():
    encoder, decoder = CODER.encoder(), CODER.decoder()
    payloads, keys = [encoder.encode(each) for each in DRIVE], [CODER.encode(each) for each in DRIVE]
    for payload, key in zip(payloads, keys, strict=True):
        assert np.array_equal(decoder.decode(payload), CODER.decode(key))
    assert sum(map(len, payloads)) < 0.7 * sum(map(len, keys))


@quick
@given(st.lists(st.tuples(st.integers(0, len(DRIVE) - 1), st.booleans()), min_size=1, max_size=10), st.data())
def test_no_loss_delay_or_repeat_gives_a_wrong_latent(sent, data):
    encoder, decoder, payloads = CODER.encoder(), CODER.decoder(), []
    for frame, restarts in sent:
        encoder = CODER.encoder() if restarts else encoder
        payloads.append((frame, encoder.encode(DRIVE[frame])))
    for frame, payload in data.draw(st.lists(st.sampled_from(payloads), max_size=15)):
        try:
            latent = decoder.decode(payload)
        except KeyWanted:
            continue
        assert np.array_equal(latent, CODER.decode(CODER.encode(DRIVE[frame])))


def test_after_a_loss_the_edge_wants_a_key_frame_and_goes_on_from_it():
    encoder, decoder = CODER.encoder(), CODER.decoder()
    first, _, third = map(encoder.encode, DRIVE[:3])
    decoder.decode(first)
    with pytest.raises(KeyWanted):
        decoder.decode(third)
    encoder = CODER.encoder()
    *_, last = (decoder.decode(encoder.encode(each)) for each in DRIVE[3:6])
    assert np.array_equal(last, np.rint(DRIVE[5] / STEP) * STEP)


@pytest.mark.parametrize("wild", [1e9, -np.inf, np.nan])
def test_a_wild_value_spoils_no_later_frame(wild):
    latents, encoder, decoder = DRIVE[:4].copy(), CODER.encoder(), CODER.decoder()
    latents[:2, 0, 0, 0, 0] = wild, -wild
    restored = [decoder.decode(encoder.encode(each)) for each in latents]
    assert np.isfinite(restored).all()
    assert np.array_equal(restored[2:], np.rint(latents[2:] / STEP) * STEP)


@quick
@given(st.binary(max_size=80))
def test_any_body_gives_a_finite_latent_or_a_payload_error(body):
    chain, decoder = Chain(), CODER.decoder()
    decoder.decode(chain.seal(CODER.keys.encode(DRIVE[0])))
    try:
        latent = decoder.decode(chain.seal(body))
    except PayloadError:
        return
    assert latent.shape == DRIVE[0].shape and np.isfinite(latent).all()


def test_the_stream_is_the_same_without_constriction():
    def digest():
        encoder = ChangeCoder(*TABLES).encoder()
        return hashlib.sha256(b"".join(map(encoder.encode, DRIVE[:4]))).digest()

    assert plainly(digest) == digest()


def test_tables_that_dont_belong_together_are_refused():
    tables, changes = TABLES
    with pytest.raises(ValueError, match="another shape"):
        ChangeCoder(tables_for(sparse_latents(0))[0], changes)
    with pytest.raises(ValidationError, match="don't match the kinds"):
        ChangeTables.model_validate(changes.model_dump() | {"flags": [tables.flags.model_dump()]})
