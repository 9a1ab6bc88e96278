"""Every strategy's logits for a set of pictures, computed in batches on the device."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from tandem.bundle.manifest import IMAGE
from tandem.coding.jpeg import JpegCoder
from tandem.core.frame import Array
from tandem.models.autoencoders import LATENT_CHANNELS, Autoencoders
from tandem.models.classifiers import exits_after
from tandem.models.hardware import mixed_precision
from tandem.models.staged import StagedModel
from tandem.studies.measured_network import PAYLOADS, codec_name, jpeg_name, strategy_name

JPEG_QUALITIES = (15, 30, 50, 75, 90)
_BATCH = {"cpu": 16, "cuda": 500}  # each picture passes through eight autoencoders


@torch.no_grad()
def logits_of(model: StagedModel, banks: Mapping[str, Autoencoders], images: Array) -> dict[str, Array]:
    """[picture, class] for each strategy. Latents are rounded as the coder rounds them, and JPEGs are real."""
    device = next(model.parameters()).device
    found: dict[str, list[Tensor]] = defaultdict(list)
    for name, batch in chain(_through_features(model, banks, images, device), _through_jpeg(model, images, device)):
        found[name].append(batch)
    logits = torch.stack([torch.cat(each) for each in found.values()]).float().cpu().numpy()
    return dict(zip(found, logits, strict=True))


@torch.no_grad()
def latents_of(model: StagedModel, banks: Mapping[str, Autoencoders], images: Array) -> dict[str, Array]:
    """For each entropy-coded codec, the latents that it is given: [picture, height, width, channel]."""
    tensors = model({IMAGE: torch.cat(_batches(images, next(model.parameters()).device))}, list(banks))
    found = {}
    for split, bank in banks.items():
        latents = bank.encode(tensors[split]).permute(1, 0, 3, 4, 2).cpu().numpy()
        for number, (each, channels) in enumerate(zip(latents, LATENT_CHANNELS, strict=True), 1):
            found[codec_name(split, number, "coded")] = np.ascontiguousarray(each[..., :channels])
    return found


def _through_features(
    model: StagedModel, banks: Mapping[str, Autoencoders], images: Array, device: torch.device
) -> Iterator[tuple[str, Tensor]]:
    for batch in _batches(images, device):
        with mixed_precision(device):
            clean = model({IMAGE: batch}, model.exits)
        yield from ((name, clean[name]) for name in model.exits)
        for split, bank in banks.items():
            exits, latents = exits_after(model, split), bank.encode(clean[split].float())
            yield from ((strategy_name(codec_name(split), name), clean[name]) for name in exits)
            for payload, sent in zip(PAYLOADS, (latents, bank.rounded(latents)), strict=True):
                with mixed_precision(device):
                    tensors = model({split: bank.decode(sent)}, exits)
                for name in exits:
                    for number, each in enumerate(tensors[name].unflatten(0, (len(batch), -1)).unbind(1), 1):
                        yield strategy_name(codec_name(split, number, payload), name), each


def _through_jpeg(model: StagedModel, images: Array, device: torch.device) -> Iterator[tuple[str, Tensor]]:
    for quality in JPEG_QUALITIES:
        coder = JpegCoder(model.task.width, model.task.height, quality, scale=1.0)
        for batch in _batches(np.concatenate([coder.decode(coder.encode(each[None])) for each in images]), device):
            with mixed_precision(device):
                tensors = model({IMAGE: batch}, model.exits)
            yield from ((strategy_name(jpeg_name(quality), name), tensors[name]) for name in model.exits)


def _batches(images: Array, device: torch.device) -> tuple[Tensor, ...]:
    batches: tuple[Tensor, ...] = (
        torch.from_numpy(images).to(device).permute(0, 3, 1, 2).float().split(_BATCH[device.type])
    )
    return batches
