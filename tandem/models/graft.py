"""Joins the vehicle's trunk to the middle of a large model: a light encoder, a heavy decoder, and the prior between."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

LATENT_CHANNELS = 48
_ENCODER_WIDTH = 128
_DECODER_WIDTH = 256
_CELL_KINDS = 16
_LEAST_OPENING = 0.1  # a gate that can shut everywhere passes no gradient, and stays shut
_LEAST_SPREAD = 0.04  # in steps; a cell of this spread costs next to nothing


class GraftEncoder(nn.Module):
    """Runs on the vehicle. The fine features hold the detail, and the coarse ones say where it matters."""

    def __init__(self, fine_channels: int, coarse_channels: int) -> None:
        super().__init__()
        self.fine = _normed(fine_channels, _ENCODER_WIDTH, 4, 2)
        self.coarse = _normed(coarse_channels, _ENCODER_WIDTH, 1)
        self.mix = _normed(_ENCODER_WIDTH, _ENCODER_WIDTH, 3)
        self.latent = nn.Conv2d(_ENCODER_WIDTH, LATENT_CHANNELS, 1)
        self.gate = nn.Conv2d(_ENCODER_WIDTH, 1, 3, padding=1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        """The latent at the coarse stride, before rounding."""
        joined = self.fine(fine) + self.coarse(coarse)
        hidden = self.mix(joined.relu()).relu()
        opening = _LEAST_OPENING + (1 - _LEAST_OPENING) * self.gate(hidden).sigmoid()
        latent: Tensor = self.latent(joined + hidden) * opening
        return latent


class GraftDecoder(nn.Module):
    """Runs on the edge, and gives the large model's features at `2 ** doublings` times the latent's size."""

    def __init__(self, channels: int, doublings: int) -> None:
        super().__init__()
        width = _DECODER_WIDTH
        layers = [_normed(LATENT_CHANNELS, width, 3), *(_Residual(width) for _ in range(doublings + 1))]
        for _ in range(doublings - 1):
            layers += [_normed(width, 4 * width, 1), nn.PixelShuffle(2), _Residual(width), _Residual(width)]
        layers += [_normed(width, 4 * width, 1), nn.PixelShuffle(2), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        self.features = nn.Conv2d(width, channels, 1)
        nn.init.normal_(self.features.weight, std=0.003)
        self.mean, self.deviation = nn.Buffer(torch.zeros(channels, 1, 1)), nn.Buffer(torch.ones(()))

    def forward(self, latent: Tensor) -> Tensor:
        """The features."""
        features: Tensor = self.features(self.body(latent)) * self.deviation + self.mean
        return features


class Graft(nn.Module):
    """One encoder and decoder for several rates, which differ in their steps."""

    def __init__(self, fine_channels: int, coarse_channels: int, channels: int, doublings: int, rates: int) -> None:
        super().__init__()
        self.encoder = GraftEncoder(fine_channels, coarse_channels)
        self.decoder = GraftDecoder(channels, doublings)
        self.steps = nn.ParameterDict({"log": torch.linspace(-0.6, -1.6, rates)[:, None].repeat(1, LATENT_CHANNELS)})
        self.prior = _Prior(rates)

    def forward(self, fine: Tensor, coarse: Tensor, rates: Tensor) -> tuple[Tensor, Tensor]:
        """The large model's features after coding each example at its rate, and its mean bits in a cell."""
        steps = self.steps["log"][rates].exp()[..., None, None]
        levels = self.encoder(fine, coarse).float() / steps
        rounded = levels + (levels.round() - levels).detach()
        return self.decoder(rounded * steps), self.prior(levels + torch.rand_like(levels) - 0.5, rates)


class _Prior(nn.Module):
    """What the coder assumes: each cell is of one of a few kinds, and a kind gives each channel its spread."""

    def __init__(self, rates: int) -> None:
        super().__init__()
        spreads = torch.linspace(-4, 0.5, _CELL_KINDS)[:, None] + 0.5 * torch.randn(_CELL_KINDS, LATENT_CHANNELS)
        self.log_spreads = nn.Parameter(spreads.repeat(rates, 1, 1))
        self.log_shares = nn.Parameter(torch.zeros(rates, _CELL_KINDS))

    def forward(self, levels: Tensor, rates: Tensor) -> Tensor:
        sizes = levels.abs().flatten(2).transpose(1, 2)[:, :, None]  # [batch, cells, 1, channels]
        spreads = self.log_spreads[rates][:, None].exp() + _LEAST_SPREAD  # [batch, 1, kinds, channels]
        # The logarithm of a logistic's mass within half a step of the level.
        log_mass = (
            functional.logsigmoid((0.5 - sizes) / spreads)
            + functional.logsigmoid((0.5 + sizes) / spreads)
            + (-torch.expm1(-1 / spreads)).log()
        )
        by_kind = log_mass.sum(-1) + self.log_shares[rates].log_softmax(-1)[:, None]
        return -by_kind.logsumexp(-1).mean(1) / math.log(2)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        last = _normed(width, width, 3)
        nn.init.constant_(last.get_parameter("1.weight"), 0.2)
        self.change = nn.Sequential(_normed(width, width, 3), nn.ReLU(), last)

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = features + self.change(features)
        return changed


def _normed(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False), nn.BatchNorm2d(outputs))
