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


def test_cells_of_different_kinds_cost_less_than_under_one_table_for_each_channel():
    random = np.random.default_rng(0)
    spreads = np.where(random.random((40, 18, 32, 1)) < 0.5, np.geomspace(0.1, 4, 16), np.geomspace(4, 0.1, 16))
    latents = random.laplace(0, spreads).astype(np.float32)
    levels = np.rint(latents).astype(np.int64).reshape(-1, 16)
    plain = Tables(
        cells=(18, 32),
        steps=(1.0,) * 16,
        flags=Table.of(levels.any(1).astype(np.int64), 0, 1),
        levels=tuple(Table.of(each, -80, 80) for each in levels.T),
    )
    coder, unseen = coder_for(latents[1:], 1.0), latents[:1]
    assert np.array_equal(coder.decode(coder.encode(unseen)), np.rint(unseen))
    assert len(coder.encode(unseen)) < 0.9 * len(FeatureCoder(plain).encode(unseen))


def test_a_bitstream_with_kinds_is_the_same_on_every_machine_and_release():
    flags = Table(lowest=0, weights=(6_000_000, 6_000_000, TOTAL_WEIGHT - 12_000_003))
    narrow = Table(lowest=-2, weights=(0, 1_000_000, 14_000_000, 1_000_000, TOTAL_WEIGHT - 16_000_005))
    wide = Table(lowest=-2, weights=(3_000_000, 3_000_000, 4_000_000, 3_000_000, TOTAL_WEIGHT - 13_000_005))
    tables = Tables(cells=(4, 6), steps=(0.5, 2.0), flags=flags, levels=(narrow, wide), choices=((0, 1), (1, 0)))
    latent = ((np.arange(48) ** 2 % 7 % 5 - 2) * (np.arange(48) // 2 % 3 > 0)).reshape(1, 4, 6, 2) * [0.5, 2.0]
    stored = bytes.fromhex("01273e283350594d080d203a84f8f5b423")
    assert np.array_equal(FeatureCoder(tables).decode(stored), latent)


def test_tables_that_choose_a_missing_table_are_refused():
    stored = Tables.fit(sparse_latents(0), np.ones(5)).model_dump()
    with pytest.raises(ValidationError, match="don't match"):
        Tables.model_validate(stored | {"choices": [[99] * 5] * len(stored["choices"])})


@pytest.mark.parametrize("step", [1e-320, 1e308])
def test_a_step_that_float32_cannot_hold_is_refused(step):
    stored = Tables.fit(sparse_latents(0), np.ones(5)).model_dump()
    with pytest.raises(ValidationError, match="steps"):
        Tables.model_validate(stored | {"steps": [step] * 5})
