"""A learned encoder and decoder around a split. One pair serves several rates, which differ only in their steps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HIDDEN = 96
_LEAST_OPENING = 0.1  # a gate that can shut everywhere passes no gradient, and stays shut


class Encoder(nn.Module):
    """A linear projection with a correction, and a gate that silences the cells that don't matter."""

    def __init__(self, channels: int, latent_channels: int, stride: int) -> None:
        super().__init__()
        self.linear = nn.Conv2d(channels, latent_channels, stride, stride)
        self.hidden = nn.Conv2d(channels, _HIDDEN, stride + 2, stride, 1)
        self.correction = _zeroed(nn.Conv2d(_HIDDEN, latent_channels, 1))
        self.gate = _zeroed(nn.Conv2d(_HIDDEN, 1, 3, padding=1))

    def forward(self, features: Tensor) -> Tensor:
        """The latent, before rounding."""
        hidden = self.hidden(features).relu()
        opening = _LEAST_OPENING + (1 - _LEAST_OPENING) * self.gate(hidden).sigmoid()
        latent: Tensor = (self.linear(features) + self.correction(hidden)) * opening
        return latent


class Decoder(nn.Module):
    """A linear expansion with a correction from the neighbouring cells."""

    def __init__(self, channels: int, latent_channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.linear = nn.Conv2d(latent_channels, channels * stride**2, 1)
        self.hidden = nn.Conv2d(latent_channels, 2 * _HIDDEN, 3, padding=1)
        self.correction = _zeroed(nn.Conv2d(2 * _HIDDEN, channels * stride**2, 1))

    def forward(self, latent: Tensor) -> Tensor:
        """The features at the split."""
        cells: Tensor = self.linear(latent) + self.correction(self.hidden(latent).relu())
        return functional.pixel_shuffle(cells, self.stride) if self.stride > 1 else cells


class Bottleneck(nn.Module):
    """Maps [batch, channels, height, width] to a latent that is `stride` times coarser, and back."""

    def __init__(self, channels: int, latent_channels: int, stride: int, rates: int) -> None:
        super().__init__()
        self.encoder = Encoder(channels, latent_channels, stride)
        self.decoder = Decoder(channels, latent_channels, stride)
        self.log_steps = nn.Parameter(torch.linspace(0.9, -0.8, rates)[:, None].repeat(1, latent_channels))

    def forward(self, features: Tensor, rates: Tensor) -> tuple[Tensor, Tensor]:
        """The features after coding each example at its rate, and the latent in units of that rate's steps."""
        steps = self.log_steps[rates].exp()[..., None, None]
        levels = self.encoder(features).float() / steps
        rounded = levels + (levels.round() - levels).detach()
        return self.decoder(rounded * steps), levels

    @torch.no_grad()
    def start_from(self, features: Tensor, gradients: Tensor) -> None:
        """Makes it a transform coder, which is useful with no training.

        It keeps the features' principal components, with each direction weighted by the task's gradients along it.
        """
        cells, slopes = (
            functional.pixel_unshuffle(each.float(), self.decoder.stride).movedim(1, -1).flatten(0, 2)
            for each in (features, gradients)
        )
        mean = cells.mean(0)
        importance, directions = torch.linalg.eigh(slopes.T @ slopes)
        weights = (importance / importance.mean().clamp(min=1e-30) + 0.01).sqrt()
        variances, axes = torch.linalg.eigh((cells @ directions * weights).T.cov())
        kept = self.log_steps.shape[1]
        axes, unit = axes[:, -kept:].flip(1), variances[-kept:].mean().sqrt().clamp(min=1e-6)
        projection = (directions * weights @ axes).T * 2 / (1 + _LEAST_OPENING) / unit  # the gate starts midway
        for layer, weight, bias in (
            (self.encoder.linear, projection, -projection @ mean),
            (self.decoder.linear, directions / weights @ axes * unit, mean),
        ):
            layer.load_state_dict({"weight": weight.reshape(layer.weight.shape), "bias": bias})
        self.encoder.hidden.weight /= features.float().std().clamp(min=1e-6)


def _zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
