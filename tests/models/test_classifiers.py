import pytest
import torch
from torch import nn

from tandem.bundle.manifest import IMAGE, TaskSpec
from tandem.models.autoencoders import LATENT_CHANNELS, Autoencoders
from tandem.models.classifiers import LAYOUTS, exits_after, freeze, new_classifier

TASK = TaskSpec(kind="classify", classes=tuple("abcdefghij"), class_ids=tuple(range(10)), width=32, height=32)


@pytest.mark.parametrize(
    ("name", "convolutions", "early_exits", "splits"),
    [("vgg16", 13, ["conv2", "conv4", "conv7"], 21), ("alexnet", 5, ["conv3"], 10)],
)
def test_the_networks_have_the_papers_exits_and_splits(name, convolutions, early_exits, splits):
    model = new_classifier(LAYOUTS[name], TASK).eval()
    assert sum(isinstance(each, nn.Conv2d) for each in model.modules()) == convolutions
    assert [model.reads[each][0] for each in model.exits[:-1]] == early_exits
    assert len(model.splits) + len(model.exits) == splits
    assert exits_after(model, early_exits[0]) == list(model.exits)
    assert exits_after(model, model.splits[-1]) == [model.exits[-1]]

    given = {IMAGE: torch.rand(1, 3, 32, 32) * 255}
    before = model(given, model.exits)
    freeze(model)
    after = model(given, model.exits)
    assert all(after[each].shape == (1, 10) and after[each].allclose(before[each], atol=1e-4) for each in model.exits)


@pytest.fixture(scope="module")
def features():
    """Of rank 5 in each 2x2 cell."""
    torch.manual_seed(0)
    return nn.functional.pixel_shuffle(nn.Conv2d(5, 64, 1)(torch.randn(20, 5, 8, 8)), 2).detach()


@torch.no_grad()
def test_untrained_autoencoders_are_transform_coders_within_their_budgets(features):
    bank = Autoencoders(features, torch.randn_like(features))
    latents = bank.encode(features)
    errors = (bank.decode(latents).unflatten(0, (20, 8)) - features[:, None]).square().mean((0, 2, 3, 4))
    assert errors[0] > errors[1] > 1e-3 > errors[2:].max()
    assert bank.overspending(latents).max() < 0.05


@torch.no_grad()
def test_each_autoencoder_by_itself_computes_what_it_does_among_the_eight(features):
    bank = Autoencoders(features, torch.randn_like(features))
    for parameter in bank.parameters():
        parameter.add_(torch.randn_like(parameter) / 50)
    together = bank.decode(bank.encode(features)).unflatten(0, (20, 8))
    for index, channels in enumerate(LATENT_CHANNELS):
        encoder, decoder = bank.single(index)
        assert (latent := encoder(features)).shape == (20, channels, 8, 8)
        assert decoder(latent).allclose(together[:, index], atol=1e-3)
