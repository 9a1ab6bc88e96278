import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.coding import ans
from tandem.coding.features import TOTAL_WEIGHT
from tandem.core.errors import PayloadError
from tests.coding.test_features import coder_for, sparse_latents

constriction = pytest.importorskip("constriction")
quick = settings(max_examples=100, derandomize=True, deadline=None)


@st.composite
def runs(draw):
    """A table's weights, with shares from the least to nearly all, and symbols for it."""
    count = draw(st.integers(2, 12))
    free = TOTAL_WEIGHT - count
    cuts = draw(st.lists(st.integers(0, free) | st.sampled_from([0, free]), min_size=count - 1, max_size=count - 1))
    symbols = draw(st.lists(st.integers(0, count - 1), max_size=60))
    return np.diff([0, *sorted(cuts), free]).tolist(), np.array(symbols, np.int32)


def plainly(work, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ans, "constriction", None)
        return work(*arguments)


def both_coders(latents):
    return plainly(coder_for, latents), coder_for(latents)


@quick
@given(st.lists(runs(), max_size=4))
def test_the_words_are_constrictions_and_give_the_symbols_back(pushed):
    plain, reference = ans.Stack(), constriction.stream.stack.AnsCoder()
    for weights, symbols in pushed:
        plain.encode_reverse(symbols, ans.Shares(weights))
        table = constriction.stream.model.Categorical(np.array(weights, np.float64), perfect=False)
        reference.encode_reverse(symbols, table)
    assert plain.get_compressed().tolist() == reference.get_compressed().tolist()
    read = ans.Stack(reference.get_compressed())
    for weights, symbols in reversed(pushed):
        assert read.decode(ans.Shares(weights), len(symbols)).tolist() == symbols.tolist()
    assert read.is_empty()


@pytest.mark.parametrize("busy_share", [0.0, 0.1, 1.0])
def test_a_latents_payload_is_the_same_without_constriction(busy_share):
    latents = sparse_latents(0, cells=(20, 28), channels=24, busy_share=busy_share)
    plain, reference = both_coders(latents)
    payload = reference.encode(latents[:1])
    assert plainly(plain.encode, latents[:1]) == payload
    assert np.array_equal(plainly(plain.decode, payload), reference.decode(payload))


def test_both_coders_make_the_same_of_any_bytes():
    def outcome(coder, payload):
        try:
            return coder.decode(payload).tobytes()
        except PayloadError:
            return None

    plain, reference = both_coders(sparse_latents(0))
    random = np.random.default_rng(0)
    for words in range(100):
        payload = b"\x01" + random.bytes(4 * (words // 2))
        assert plainly(outcome, plain, payload) == outcome(reference, payload)


def test_the_coder_imports_where_constriction_is_missing():
    code = "import sys; sys.modules['constriction'] = None; from tandem.coding import ans; print(ans.constriction)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "None\n"
