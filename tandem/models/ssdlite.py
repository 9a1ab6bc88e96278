"""torchvision's SSDLite on MobileNetV3-Large, as a staged model whose exit gives a list of boxes."""

import os
from functools import partial
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torchvision.models import detection, mobilenet_v3_large
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.ssd import SSD
from torchvision.models.detection.ssdlite import SSDLiteFeatureExtractorMobileNet, SSDLiteHead

from tandem.bundle.manifest import IMAGE, TaskSpec
from tandem.core.errors import InputError
from tandem.importing.names import COCO_BY_ID
from tandem.models.detector import avoid_slow_gradients
from tandem.models.folding import fold_norms
from tandem.models.staged import Block, StagedModel
from tandem.models.weights import read_weights
from tandem.scoring.class_names import map_classes

SSDLITE = "ssdlite"
FROM_IMAGENET = f"{SSDLITE}:imagenet"
_IMAGENET_WEIGHTS = "mobilenetv3_large_100.ra_in1k"
_SIDE = 320  # torchvision's input
_STRIDES = (16, 32, 64, 128, 256, 512)
_SMALL_ANCHORS_PX = (28, 64, 120, 180, 240, 290, 320)  # torchvision's start at 64, and most road users are smaller
_C4 = 13  # the layer of MobileNetV3 whose expansion is the first feature map
_FROZEN_LAYERS = 4  # down to stride 4
_ANCHORS_IN_CELL = 6
_CLASS_LAYER = "head.classification_head.module_list.{}.1.{}"
_BACKGROUND_LOGIT = 4.0


class Geometry:
    """torchvision's anchors, box coder, matcher and loss. Anchors keep their size in pixels at any size of input."""

    def __init__(self, backbone: str) -> None:
        ratios = [[2, 3]] * len(_STRIDES)
        if backbone == FROM_IMAGENET:
            generator = DefaultBoxGenerator(ratios, scales=[px / _SIDE for px in _SMALL_ANCHORS_PX], steps=_STRIDES)
        else:
            generator = DefaultBoxGenerator(ratios, 0.2, 0.95, steps=[_SIDE / -(-_SIDE // each) for each in _STRIDES])
        self.ssd = SSD(nn.Identity(), generator, (_SIDE, _SIDE), num_classes=0, head=nn.Identity())
        self._anchors: dict[tuple[int, int], Tensor] = {}

    def anchors(self, rows: int, columns: int) -> Tensor:
        """[boxes, 4] corners, for an input of that many cells at stride 16."""
        if (rows, columns) not in self._anchors:
            maps = [torch.empty(-(-rows * 16 // each), -(-columns * 16 // each)) for each in _STRIDES]
            square = ImageList(torch.empty(1, 0, _SIDE, _SIDE), [(_SIDE, _SIDE)])
            self._anchors[rows, columns] = self.ssd.anchor_generator(square, maps)[0]
        return self._anchors[rows, columns]


class _Exit(nn.Module):
    def __init__(self, head: SSDLiteHead, geometry: Geometry) -> None:
        super().__init__()
        self.head, self._geometry = head, geometry

    def forward(self, *maps: Tensor) -> Tensor:
        """[batch, boxes, classes + 4]. The sigmoid of a logit is the class's share of the softmax."""
        with torch.autocast("cpu", enabled=False):  # bfloat16 gives wild depthwise gradients on maps of a few cells
            raw = self.head([each.float() for each in maps])
        logits, offsets = raw["cls_logits"].float(), raw["bbox_regression"].float()
        shares = logits.log_softmax(-1)[..., 1:]
        odds = shares - (1 - shares.exp()).clamp(min=1e-6).log()
        anchors = self._geometry.anchors(int(maps[0].shape[2]), int(maps[0].shape[3])).to(offsets.device)
        # The box coder's own decoding adds, and the int8 graph would round each sum to 256 places in the picture.
        coder, sizes = self._geometry.ssd.box_coder, anchors[:, 2:] - anchors[:, :2]
        centres = anchors[:, 2:] - sizes / 2 - offsets[..., :2] * (sizes / -coder.weights[0])
        halves = (offsets[..., 2:] / coder.weights[2]).clamp(max=coder.bbox_xform_clip).exp() * (sizes / 2)
        return torch.cat([odds, centres - halves, centres - halves.neg()], -1)


class _Normalise(nn.Module):
    def __init__(self, mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__()
        self.mean, self.deviation = (
            nn.Buffer(255 * torch.tensor(each[::-1]).view(3, 1, 1), persistent=False) for each in (mean, deviation)
        )

    def forward(self, bgr: Tensor) -> Tensor:
        return (bgr - self.mean) / self.deviation


@torch.no_grad()
def staged_ssdlite(task: TaskSpec, backbone: str) -> StagedModel:
    """`backbone` is `ssdlite` for torchvision's COCO weights, `ssdlite:FILE`, or `ssdlite:imagenet`."""
    state = {} if backbone == FROM_IMAGENET else _detector_weights(backbone)
    # torchvision halves the last layers, unless it starts from a classifier's weights.
    is_reduced = len(state.get("backbone.features.1.3.0.weight", ())) == 480
    norm = partial(nn.BatchNorm2d, eps=1e-3 if state else 1e-5)
    layers = mobilenet_v3_large(norm_layer=norm, reduced_tail=is_reduced).features
    features = SSDLiteFeatureExtractorMobileNet(layers, _C4, norm).eval()
    example = torch.zeros(1, 3, 64, 64)
    channels = [each.shape[1] for each in features(example).values()]
    head = SSDLiteHead(channels, [_ANCHORS_IN_CELL] * len(channels), len(task.classes) + 1, norm)
    for level in head.classification_head.module_list:
        level[1].bias.view(_ANCHORS_IN_CELL, -1)[:, 0] = _BACKGROUND_LOGIT
    if state:
        _load_detector(nn.ModuleDict({"backbone": features, "head": head}), state, task.classes, backbone)
        normalise = _Normalise((0.5,) * 3, (0.5,) * 3)
    else:
        normalise = _load_classifier(layers)
    layers[0][0].weight.data = layers[0][0].weight.flip(1)  # reads BGR

    stem = nn.Sequential(normalise, *layers[:_FROZEN_LAYERS])
    fold_norms(stem, example)
    stem.requires_grad_(requires_grad=False)
    for layer in features.modules():  # it also keeps the extra layers' depthwise gradients in float32
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            avoid_slow_gradients(layer)
    stages = [nn.Sequential(stem, *features.features[0][_FROZEN_LAYERS:]), features.features[1], *features.extra]
    names = [f"stage{number}" for number in range(1, len(stages) + 1)]
    blocks = {name: Block(stage, (last,)) for name, stage, last in zip(names, stages, [IMAGE, *names], strict=False)}
    blocks["exit1"] = Block(_Exit(head, Geometry(backbone)), tuple(names))
    return StagedModel(task, blocks, exits=("exit1",), splits=())


def _detector_weights(backbone: str) -> dict[str, Tensor]:
    if backbone != SSDLITE:
        state = read_weights(Path(os.path.expanduser(backbone.partition(":")[2])))  # noqa: PTH111
        if _CLASS_LAYER.format(0, "bias") not in state:
            raise _misfit(backbone)
        return state
    try:
        return dict(detection.SSDLite320_MobileNet_V3_Large_Weights.COCO_V1.get_state_dict(False, check_hash=True))
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Can't download SSDLite's COCO weights: {error}. Give them as {SSDLITE}:FILE, or use {FROM_IMAGENET}."
        ) from error


def _load_detector(network: nn.Module, state: dict[str, Tensor], classes: tuple[str, ...], backbone: str) -> None:
    """A class keeps its weights if COCO has its like, or by its place if the file has just as many classes."""
    count = len(state[_CLASS_LAYER.format(0, "bias")]) // _ANCHORS_IN_CELL
    sources = dict(enumerate(range(count))) if count == len(classes) + 1 else {0: 0}
    if count == len(COCO_BY_ID):
        pairs = map_classes(classes, COCO_BY_ID).pairs
        sources |= {row: COCO_BY_ID.index(pairs[name][0]) for row, name in enumerate(classes, 1) if pairs[name]}
    own = network.state_dict()
    try:
        for key in (_CLASS_LAYER.format(level, kind) for level in range(len(_STRIDES)) for kind in ("weight", "bias")):
            rows, given = (each[key].unflatten(0, (_ANCHORS_IN_CELL, -1)) for each in (own, state))
            rows[:, list(sources)] = given[:, list(sources.values())].float()
            state[key] = own[key]
        network.load_state_dict(state)
    except (KeyError, RuntimeError) as error:
        raise _misfit(backbone) from error


def _load_classifier(layers: nn.Module) -> _Normalise:
    """Takes timm's weights, which have other names but the same order."""
    try:
        source = timm.create_model(_IMAGENET_WEIGHTS, pretrained=True)
    except (OSError, RuntimeError) as error:
        raise InputError(f"Can't load {_IMAGENET_WEIGHTS}: {str(error).splitlines()[0]} Try again online.") from error
    layers.load_state_dict(dict(zip(layers.state_dict(), source.state_dict().values(), strict=False)))
    return _Normalise(*(source.pretrained_cfg[key] for key in ("mean", "std")))  # type: ignore[index,arg-type]


def _misfit(backbone: str) -> InputError:
    return InputError(
        f"The weights of {backbone} don't fit. Give those of torchvision's ssdlite320_mobilenet_v3_large."
    )
