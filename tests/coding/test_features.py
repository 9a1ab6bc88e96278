import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tandem.coding.features import TOTAL_WEIGHT, FeatureCoder, Table, Tables
from tandem.core.errors import PayloadError

quick = settings(max_examples=100, derandomize=True, deadline=None)


def sparse_latents(seed, examples=8, cells=(6, 10), channels=5, busy_share=0.2):
    random = np.random.default_rng(seed)
    busy = random.random((examples, *cells, 1)) < busy_share
    return (random.laplace(0, 2, (examples, *cells, channels)) * busy).astype(np.float32)


def coder_for(latents, step=0.5):
    return FeatureCoder(Tables.fit(latents, np.full(latents.shape[-1], step, np.float32)))


@quick
@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([0.0, 0.1, 1.0]), st.sampled_from([0.25, 1.0, 8.0]))
def test_a_latent_comes_back_rounded_to_its_steps(seed, channels, busy_share, step):
    latents = sparse_latents(seed, channels=channels, busy_share=busy_share)
    coder = coder_for(latents, step)
    assert np.array_equal(coder.decode(coder.encode(latents[:1])), np.rint(latents[:1] / step) * step)


@quick
@given(st.binary(max_size=80))
def test_any_bytes_give_a_finite_latent_or_a_payload_error(payload):
    latents = sparse_latents(0)
    try:
        latent = coder_for(latents).decode(b"\x01" + payload)
    except PayloadError:
        return
    assert latent.shape == latents[:1].shape and np.isfinite(latent).all()


def test_bytes_are_within_a_tenth_of_the_entropy():
    latents = sparse_latents(1, examples=40, cells=(18, 32), channels=8)
    levels = np.rint(latents / 0.5).reshape(-1, 8)
    busy = levels.any(1)

    def bits(values):
        counts = np.unique(values, return_counts=True)[1]
        return -(counts * np.log2(counts / counts.sum())).sum()

    coder = coder_for(latents)
    sent = sum(len(coder.encode(each[None])) for each in latents)
    assert sent == pytest.approx((bits(busy) + bits(levels[busy])) / 8, rel=0.1)


@pytest.mark.parametrize("wild", [1e9, -np.inf, np.nan])
def test_a_value_beyond_the_tables_takes_the_nearest_end_and_spoils_no_other(wild):
    latents = sparse_latents(2)
    coder, latent = coder_for(latents), latents[:1].copy()
    latent[0, 0, 0, 0] = wild
    restored = coder.decode(coder.encode(latent))
    assert np.isfinite(restored).all()
    assert np.array_equal(restored.ravel()[1:], np.rint(latent.ravel()[1:] / 0.5) * 0.5)


@pytest.mark.parametrize(
    "damage", [lambda p: b"", lambda p: p[:-1], lambda p: b"\x02" + p[1:], lambda p: p + p[1:] * 9]
)
def test_a_damaged_bitstream_is_refused(damage):
    latents = sparse_latents(3)
    coder = coder_for(latents)
    with pytest.raises(PayloadError):
        coder.decode(damage(coder.encode(latents[:1])))


def test_the_bitstream_is_the_same_on_every_machine_and_release():
    flags = Table(lowest=0, weights=(12_000_000, TOTAL_WEIGHT - 12_000_002))
    levels = Table(lowest=-2, weights=(0, 3_333_333, 9_000_001, 4_000_000, TOTAL_WEIGHT - 16_333_339))
    coder = FeatureCoder(Tables(cells=(4, 6), steps=(0.5, 2.0), flags=flags, levels=(levels, levels)))
    latent = ((np.arange(48) ** 2 % 7 % 5 - 2) * (np.arange(48) // 2 % 3 > 0)).reshape(1, 4, 6, 2) * [0.5, 2.0]
    stored = bytes.fromhex("01625f11a91ca92e3983356b71d23dff3910c9ffbff85c03c2d5a48b24")
    assert coder.encode(latent.astype(np.float32)) == stored
    assert np.array_equal(coder.decode(stored), latent)


def test_tables_whose_weights_would_need_rounding_are_refused():
    with pytest.raises(ValidationError, match="don't add up"):
        Table(lowest=0, weights=(1, 2))
