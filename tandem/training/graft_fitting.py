"""Distils a graft from the large model's own features, with no labels."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tandem.bundle.manifest import TaskSpec
from tandem.core.frame import Image
from tandem.models.graft import Graft
from tandem.models.hardware import has_fast_bfloat16, mixed_precision
from tandem.models.onnx_module import OnnxModule
from tandem.runtime.detect import PADDING
from tandem.training.fitting import Progress, descend
from tandem.training.large_model import BOXES, LargeModel

CELL_BITS = (8.0, 16.0, 32.0, 64.0)  # what each rate aims for; 512x288 has 576 cells
_BATCH = {"cpu": 4, "cuda": 16}  # a multiple of the rates
_LEAST_ZOOM, _MOST_ZOOM = 0.8, 1.6
_BACKGROUND_WEIGHT = 0.25  # of a cell with no object, in the features' error
_SETTLING_SHARE = 0.08  # of the run, on the features at the cut alone, which takes less time a step
_PRICE = 0.04  # of a rate's bits, when it is at its aim
_PRIOR_PACE = 10.0
_PACE = 0.7

# From pictures, [batch, height, width, 3], to the fine and the coarse features, channels last.
Trunk = Callable[[Tensor], Sequence[Tensor]]


def fit_graft(
    trunk: Trunk, large: LargeModel, task: TaskSpec, images: Sequence[Image], progress: Progress, device: torch.device
) -> Graft:
    """A trained graft. The images are fitted to the large model's size, which sees more than the trunk does."""
    views = Views(images, task, large.scale, device)
    precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32  # too coarse for all but convolutions
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    front, back = (
        OnnxModule(each, precision).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for each in (large.front, large.back)
    )
    fine, coarse = trunk(views.batch(1)[0])
    graft = Graft(fine.shape[-1], coarse.shape[-1], large.channels, large.scale.bit_length(), len(CELL_BITS))
    graft.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rates = torch.arange(_BATCH[device.type], device=device) % len(CELL_BITS)
    aims = torch.tensor(CELL_BITS, device=device)
    excess = torch.zeros_like(aims)
    with torch.no_grad():
        sample = front(views.batch(len(rates))[1])[0]
        graft.decoder.mean[:, 0, 0] = sample.mean((0, 1, 2))
        graft.decoder.deviation.copy_(sample.std() / 2)
    done = 0.0

    def error(restored: Tensor, cut: Tensor) -> Tensor:
        # The boxes only say where the features matter. As a loss of their own they cost over 10 points of AP50.
        with torch.no_grad():
            *wanted, boxes = back(cut, outputs=[*large.deeper, BOXES])
        found = [restored, *back(restored.permute(0, 2, 3, 1), outputs=large.deeper)]
        pairs = zip(found, [cut.permute(0, 3, 1, 2), *wanted], strict=True)
        errors = torch.stack([_feature_error(*pair, _importance(boxes, pair[1], task)) for pair in pairs])
        depths = torch.linspace(0.5, 1.5, len(errors), device=device)[:, None]  # deeper features weigh more
        return (errors * depths).mean(0)

    def loss() -> Tensor:
        small, big = views.batch(len(rates))
        with torch.no_grad():
            features, cut = [each.permute(0, 3, 1, 2) for each in trunk(small)], front(big)[0]
        with mixed_precision(device):
            restored, bits = graft(*features, rates)
        # Each rate's price follows its excess, so that the rates come out much the same on any route and model.
        excess.lerp_((bits.detach().view(-1, len(aims)).mean(0) / aims).log().clamp(-1, 0.7), 0.05)
        costs: Tensor = (_PRICE / aims * (3 * excess).exp())[rates] * bits
        if (settled := done / _SETTLING_SHARE) < 1:
            return (_feature_error(restored, cut.permute(0, 3, 1, 2), 1.0) + 0.3 * settled**2 * costs).mean()
        return (error(restored, cut) + min(0.3 * settled, 1) * costs).mean()

    def noted() -> Iterator[float]:
        nonlocal done
        for share in progress:
            yield (done := share)

    paces = {graft.encoder: _PACE, graft.decoder: _PACE, graft.steps: _PACE, graft.prior: _PRIOR_PACE}
    descend(paces, loss, noted())
    return graft.eval().cpu()


class Views:
    """Zoomed, mirrored and recoloured views of the pictures, made on the device."""

    def __init__(self, images: Sequence[Image], task: TaskSpec, scale: int, device: torch.device) -> None:
        self._sizes = [(task.height * each, task.width * each) for each in (1, scale)]
        self._pictures = torch.full((len(images), *self._sizes[1], 3), PADDING, dtype=torch.uint8, device=device)
        for picture, image in zip(self._pictures, images, strict=True):
            picture[: image.shape[0], : image.shape[1]] = torch.from_numpy(image)
        extents = torch.tensor([image.shape[1::-1] for image in images]) / torch.tensor(self._sizes[1][::-1])
        self._extents = extents.to(device)  # shares of the width and the height

    def batch(self, size: int) -> list[Tensor]:
        """The same views at the task's size and at the large model's, as floats with channels last."""
        device = self._pictures.device

        def uniform(low: float, high: float, *shape: int) -> Tensor:
            return low + (high - low) * torch.rand(size, *shape, device=device)

        chosen = torch.randint(len(self._pictures), (size,), device=device)
        spans = (-uniform(math.log(_LEAST_ZOOM), math.log(_MOST_ZOOM), 1) + uniform(-0.1, 0.1, 2)).exp()
        centres = 2 * (self._extents[chosen] - spans).clamp(min=0) * uniform(0, 1, 2) + spans - 1
        # A mirrored view still starts at the picture's edge, so that padding stays on the right.
        mirrored = uniform(0, 1) < 0.5
        centres[:, 0] = torch.where(mirrored, 2 * self._extents[chosen, 0] - 2 - centres[:, 0], centres[:, 0])
        spans[:, 0] *= 1 - 2 * mirrored.float()
        transforms = torch.cat([torch.diag_embed(spans), centres[..., None]], 2)
        pictures = self._pictures[chosen].permute(0, 3, 1, 2).float() - PADDING
        gamma, saturation = uniform(-0.3, 0.3, 1, 1, 1).exp(), uniform(0.6, 1.3, 1, 1, 1)
        gain = (uniform(-0.25, 0.25, 1, 1, 1) + uniform(-0.08, 0.08, 3, 1, 1)).exp()
        views = []
        for height, width in dict.fromkeys(self._sizes):
            grid = functional.affine_grid(transforms, [size, 3, height, width], align_corners=False)
            view = (functional.grid_sample(pictures, grid, align_corners=False) + PADDING).clamp(min=0) / 255
            view = torch.lerp(view.mean(1, keepdim=True), view, saturation).clamp(min=0) ** gamma * gain
            inside = (grid < 2 * self._extents[chosen, None, None] - 1).all(-1) & (grid > -1).all(-1)
            views.append(
                torch.where(inside[..., None], 255 * view.clamp(max=1).permute(0, 2, 3, 1), PADDING).contiguous()
            )
        return [views[0], views[-1]]


def _feature_error(features: Tensor, wanted: Tensor, weights: Tensor | float) -> Tensor:
    """For each example, the weighted squared error over the variance."""
    errors = (features - wanted).square().mean(1, dtype=torch.float32)
    return (errors * weights).mean((1, 2)) / wanted.var((0, 2, 3)).float().mean()


def _importance(boxes: Tensor, wanted: Tensor, task: TaskSpec) -> Tensor:
    """A weight for each cell of those features. Cells on objects weigh most, and on small ones above all."""
    scores, sizes = boxes[..., :-4].amax(-1).sigmoid(), (boxes[..., -2:] - boxes[..., -4:-2]).clamp(min=1)
    centres, stride = (boxes[..., -2:] + boxes[..., -4:-2]) / 2, task.width / wanted.shape[3]
    bumps = []
    for axis, count in enumerate(wanted.shape[:1:-1]):
        places = (torch.arange(count, device=boxes.device) + 0.5) * stride
        bumps.append((-(((places - centres[..., axis, None]) / (0.4 * sizes[..., axis, None] + 6)) ** 2) / 2).exp())
    heights = scores**2 * (64 / sizes.prod(-1).sqrt()).clamp(1, 4)
    return _BACKGROUND_WEIGHT + torch.einsum("bn,bny,bnx->byx", heights, bumps[1], bumps[0]).clamp(max=4)
