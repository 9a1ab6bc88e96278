"""Between the bytes that a bundle takes and the tensors that a user's network was trained on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from tandem.core.errors import InputError
from tandem.core.frame import Array

LEAST_EXAMPLES = 50
MAX_VALUES = 1 << 30
_LUMA = (0.114, 0.587, 0.299)  # of blue, green and red
_OVERSHOOT = 0.02  # of a pixel's range, which resizing may add

PerChannel = float | Sequence[float]


def checked_examples(examples: Tensor | Array | Sequence[Tensor]) -> Tensor:
    """The examples as one float32 tensor on the CPU."""
    remedy = "Give floats of shape [examples, channels, height, width], as the network takes them."
    try:
        batch = torch.stack(list(examples)) if isinstance(examples, list | tuple) else torch.as_tensor(examples)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The examples are not a tensor, or a list of tensors of one shape. {remedy}") from error
    if batch.ndim != 4 or not batch.is_floating_point():
        raise InputError(f"The examples are {batch.dtype} of shape {list(batch.shape)}. {remedy}")
    if len(batch) < LEAST_EXAMPLES:
        raise InputError(f"There are {len(batch)} examples. Give at least {LEAST_EXAMPLES}, and better some thousands.")
    if batch.numel() > MAX_VALUES:
        raise InputError(f"The examples are over 4 GB. Give at most {MAX_VALUES // batch[0].numel():,} of them.")
    return batch.detach().to("cpu", torch.float32)


class Intake(nn.Module):
    """Makes the network's input, (pixel / 255 - mean) / std, from a bundle's `image`."""

    def __init__(self, channels: int, mean: PerChannel, std: PerChannel, is_camera: bool, bgr: bool) -> None:
        """A camera's picture is BGR, whatever the network takes. A policy's channels stay as they are."""
        super().__init__()
        if is_camera and channels not in (1, 3):
            raise InputError(f"The examples have {channels} channels. A classifier takes 1 or 3, before the height.")
        self._is_grey, self._is_reversed = is_camera and channels == 1, is_camera and channels == 3 and not bgr
        self.mean, self.std = (nn.Buffer(torch.as_tensor(each).float().reshape(-1, 1, 1)) for each in (mean, std))
        self.luma = nn.Buffer(torch.tensor(_LUMA).reshape(-1, 1, 1))
        if not {len(self.mean), len(self.std)} <= {1, channels} or not (self.std > 0).all():
            raise InputError(f"mean is {mean} and std is {std}. Give 1 or {channels} numbers each, with std above 0.")

    def forward(self, image: Tensor) -> Tensor:
        """From [batch, channels, height, width], from 0 to 255."""
        if self._is_grey:
            image = (image * self.luma).sum(1, keepdim=True)
        return ((image[:, [2, 1, 0]] if self._is_reversed else image) / 255 - self.mean) / self.std

    def pictures(self, examples: Tensor) -> Array:
        """The uint8 [examples, height, width, channels] from which those inputs are made."""
        shares = (examples * self.std).add_(self.mean)
        low, high = map(float, shares.aminmax())
        if not -_OVERSHOOT <= low < high <= 1 + _OVERSHOOT:
            raise InputError(
                f"With that mean and std, the examples' pixels run from {low * 255:.0f} to {high * 255:.0f}, not "
                "within 0 to 255. Give the `mean` and `std` that normalised them, or std=1/255 if they are raw pixels."
            )
        pixels = shares.mul_(255).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).numpy()
        if self._is_grey:
            return pixels.repeat(3, 3)
        return np.ascontiguousarray(pixels[..., ::-1] if self._is_reversed else pixels)
