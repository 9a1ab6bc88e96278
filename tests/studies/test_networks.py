"""A tiny network goes the whole way that VGG-16 and AlexNet go."""

import lzma
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

import tandem
from tandem.core.errors import BundleError, InputError
from tandem.link.wire import Reply, Request, Status
from tandem.models.classifiers import LAYOUTS, POOL
from tandem.studies.cifar import read_cifar
from tandem.studies.measured_network import PAYLOADS, MeasuredNetwork
from tandem.studies.networks import measure, save, train
from tandem.studies.summary import describe_network
from tests.edge.serving import call, serving
from tests.studies.pictures import write_archives

TINY = replace(
    LAYOUTS["vgg16"],
    layers=((4, 3), POOL, POOL, (32, 3)),
    early_exits=("conv1",),
    uncut=("pool1", "pool2", "conv2"),
    exit_width=16,
    linear_width=16,
)


@pytest.fixture(scope="module")
def cifar(tmp_path_factory):
    return read_cifar(write_archives(tmp_path_factory.mktemp("pictures")))


@pytest.fixture(scope="module")
def folder(cifar, tmp_path_factory):
    threads, shares = torch.get_num_threads(), iter([80, 6, 6])
    torch.set_num_threads(1)  # on a busy machine, threads of such small steps only wait for each other
    try:
        made = measure(train(TINY, cifar, lambda _: np.linspace(0, 1, next(shares)), seed=0), cifar)
    finally:
        torch.set_num_threads(threads)
    save(*made, folder := tmp_path_factory.mktemp("networks"), "tiny")
    return folder


@pytest.fixture(scope="module")
def network(folder):
    return MeasuredNetwork.open("tiny", folder)


@pytest.fixture(scope="module")
def model(folder):
    return tandem.load(folder / "tiny.bundle", threads=1)


def test_the_edge_server_finishes_every_kind_of_payload_at_any_later_exit(folder, model, network, cifar):
    codecs = ["input-float32", "conv1-float32", "input-ae8-coded", "conv1-ae8-float32", "conv1-ae8-coded", "jpeg-q75"]
    with serving(folder / "tiny.bundle") as server:
        for codec, tail in product(codecs, network.exits):
            strategy, labels = model.manifest.strategy(f"{codec}-{tail}"), []
            for image in cifar.test.images[:10]:
                inference = model.begin(image)
                request = Request(1, 0, model.manifest.tail_id(strategy), 60_000, inference.encode(strategy))
                labels.append(inference.accept(Reply.decode(call(server.port, request.encode()).response).body).label)
            assert np.mean(labels == cifar.test.labels[:10]) >= 0.8, strategy.name
        short = Request(1, 0, model.manifest.tail_id(network.strategy_for("exit2", "input")), 60_000, bytes(8))
        assert Reply.decode(call(server.port, short.encode()).response).status == Status.MALFORMED


def test_the_profiles_say_what_the_bundle_does(model, network, cifar):
    assert model.bundle.profile == network.validation and model.manifest == network.manifest
    for name in ("exit1", "input-ae1-coded-exit2", "conv1-ae3-float32-exit1", "jpeg-q15-exit2"):
        strategy, row = model.manifest.strategy(name), network.test.strategies[name]
        answers, sizes = zip(*(model.begin(each).answer(strategy) for each in cifar.test.images), strict=True)
        assert np.mean(([each.label for each in answers] == cifar.test.labels) == row.correctness) >= 0.9
        assert np.mean(sizes) == pytest.approx(row.bytes, rel=0.05)
        if strategy.kind == "local":
            assert [each.score for each in answers] == pytest.approx(row.confidence, abs=0.03)


def test_every_choice_of_exit_split_and_autoencoder_is_a_strategy(network):
    assert network.splits == ("input", "conv1", "exit1", "exit2")
    chosen = {network.strategy_for(*each) for each in product(network.exits, network.splits, range(9), PAYLOADS)}
    assert chosen == {each for each in network.manifest.strategies if not each.name.startswith("jpeg")}
    assert network.strategy_for("exit1", "exit2", 3).name == "exit1"
    assert network.strategy_for("exit2", "exit1", 3, "coded").name == "conv1-ae3-coded-exit2"


def test_bytes_and_flops_are_counted_as_in_the_paper(network):
    def size(*choice):
        return network.test.strategies[network.strategy_for("exit2", *choice).name].bytes

    assert [size("input"), size("conv1"), size("conv1", 1)] == [4 * 32 * 32 * 3, 4 * 32 * 32 * 4, 4 * 8 * 8 * 2]
    assert size("conv1", 1, "coded") < size("conv1", 8, "coded") < size("conv1", 8) / 8
    assert network.sending_flops(network.strategy_for("exit2", "input")) == 0
    assert network.sending_flops(network.strategy_for("exit2", "conv1")) == 2 * 32 * 32 * 3**2 * 4 * 3
    assert set(network.layers) == set(network.manifest.graphs) <= set(network.test.step_ms)
    assert "/8192" in describe_network(network)


def test_a_bundle_that_disagrees_with_its_profiles_is_not_written(model, network, tmp_path):
    with pytest.raises(BundleError, match="only its profiles"):
        save(model.bundle, network.model_copy(update={"agreement": 0.5}), tmp_path, "tiny")
    assert [each.name for each in tmp_path.iterdir()] == ["tiny.json.xz"]


@pytest.mark.parametrize("content", [b"", b"text", lzma.compress(b"{}")[:-9], lzma.compress(b'{"format": 2}')])
def test_damaged_or_newer_profiles_are_refused(tmp_path, content):
    (tmp_path / "tiny.json.xz").write_bytes(content)
    with pytest.raises(InputError, match="Can't read the profiles"):
        MeasuredNetwork.open("tiny", tmp_path)
