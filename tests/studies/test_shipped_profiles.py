from itertools import product

import numpy as np
import pytest

from tandem.studies.measured import SHIPPED, SUFFIX
from tandem.studies.measured_network import PAYLOADS, MeasuredNetwork

EXITS_AND_SPLITS = {"vgg16": (4, 21), "alexnet": (2, 10)}


@pytest.fixture(scope="module", params=EXITS_AND_SPLITS)
def name(request):
    if not (SHIPPED / f"{request.param}{SUFFIX}").exists():
        pytest.skip(f"{request.param} has no profiles; `tandem study networks` makes them")
    return request.param


@pytest.fixture(scope="module")
def network(name):
    return MeasuredNetwork.open(name)


def test_they_are_small_and_cover_every_choice_on_all_held_out_pictures(name, network):
    assert (SHIPPED / f"{name}{SUFFIX}").stat().st_size < 420_000
    assert (len(network.exits), len(network.splits)) == EXITS_AND_SPLITS[name]
    assert (network.validation.frames, network.test.frames) == (5000, 10_000)
    chosen = {network.strategy_for(*each).name for each in product(network.exits, network.splits, range(9), PAYLOADS)}
    assert chosen < set(network.validation.strategies) == set(network.test.strategies)
    assert network.agreement >= 0.95


def test_the_network_is_well_trained(network):
    first, *_, last = (network.test.strategies[each].accuracy for each in network.exits)
    assert first > 0.6 and last > 0.83


def test_confidence_is_calibrated_so_a_threshold_picks_the_right_answers(network):
    for each in network.exits:
        row = network.test.strategies[each]
        confidence, right = np.array(row.confidence), np.array(row.correctness)
        assert len(confidence) == len(right) == network.test.frames
        assert confidence.mean() == pytest.approx(row.accuracy, abs=0.03)
        assert right[confidence > 0.9].mean() > 0.92


def test_the_autoencoders_of_the_first_layer_trade_bytes_for_accuracy(network):
    last, rows = network.exits[-1], network.test.strategies
    for payload in PAYLOADS:
        thin, wide = (rows[network.strategy_for(last, "conv1", number, payload).name] for number in (1, 8))
        assert wide.bytes > 4 * thin.bytes and wide.accuracy > thin.accuracy
        assert wide.accuracy > rows[last].accuracy - 0.06
