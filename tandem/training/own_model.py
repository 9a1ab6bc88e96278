"""From a user's trained PyTorch network to a bundle with a compressed split."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from tandem.bundle.folder import Bundle, check_destination
from tandem.bundle.manifest import IMAGE, LosslessCodec, TaskSpec
from tandem.core.errors import BundleError, InputError, TandemError, first_fault
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.models.bottleneck import Bottleneck
from tandem.models.staged import Block, StagedModel
from tandem.runtime.engine import open_engine
from tandem.training.assembly import assemble
from tandem.training.imitation import ChoiceExam, ImitationLesson, imitating_bottlenecks
from tandem.training.measuring import measured
from tandem.training.own_inputs import Intake, PerChannel, checked_examples
from tandem.training.tracing import halves

_FRONT, _LOCAL = "front", "local"
_STRETCHES = 25  # every fifth is held out, which suits both a video's frames and pictures that are sorted by class
_MOST_HELD_OUT = 1000
_TABLE_EXAMPLES = 256
_BATCH = 32


def split_network(
    network: nn.Module,
    examples: Tensor | Array | Sequence[Tensor],
    out: str | os.PathLike[str],
    *,
    classes: Sequence[str] = (),
    actions: Sequence[str] = (),
    labels: Tensor | Array | Sequence[int] | None = None,
    after: str | None = None,
    mean: PerChannel = 0.0,
    std: PerChannel = 1.0,
    bgr: bool = False,
    steps: int = 400,
) -> Bundle:
    """Cuts a classifier or a policy, trains a bottleneck at the cut, measures it, and saves the bundle in `out`.

    `examples` are inputs as the network takes them: (pixel / 255 - mean) / std. `classes` or `actions` name its
    outputs. With no `labels`, accuracy is agreement with the network, which itself is left as it is.
    """
    check_destination(folder := Path(out).expanduser())
    if not isinstance(network, nn.Module) or isinstance(network, torch.jit.ScriptModule):
        raise InputError(f"The network is a {type(network).__name__}. Give the nn.Module, with its weights loaded.")
    if not isinstance(steps, int) or steps < 1:
        raise InputError(f"steps is {steps!r}. Give a whole number from 1.")
    inputs = checked_examples(examples)
    task = _task(inputs, classes, actions)
    right = None if labels is None else _checked_labels(labels, len(inputs), len(task.classes))
    intake = Intake(inputs.shape[1], mean, std, task.kind == "classify", bgr)
    pictures = intake.pictures(inputs)

    device = next(network.parameters(), inputs).device
    network = copy.deepcopy(network).float().eval()
    outputs = _outputs(network, inputs, len(task.classes), device)
    front, back, cut = halves(network.cpu(), inputs[:1], after)
    if task.kind == "classify" and outputs.min() >= 0 and (outputs.sum(1) - 1).abs().max() < 1e-3:
        back, outputs = nn.Sequential(back, _Logits()), _Logits()(outputs)
    blocks = {_FRONT: Block(nn.Sequential(intake, front), (IMAGE,)), _LOCAL: Block(back, (_FRONT,))}
    model = StagedModel(task.model_copy(update={"channels": 3}), blocks, [_LOCAL], [_FRONT]).to(device)

    is_held_out = np.arange(len(inputs)) * _STRETCHES // len(inputs) % 5 == 4
    taught, held_out = np.flatnonzero(~is_held_out), _spread(np.flatnonzero(is_held_out), _MOST_HELD_OUT)
    bottlenecks = imitating_bottlenecks(model, ImitationLesson(pictures[taught], outputs[taught]), steps)
    bundle = _exported(model, bottlenecks, pictures[_spread(taught, _TABLE_EXAMPLES)])
    if task.kind == "act":
        bundle = _as_policy(bundle, task)
    truth = "the network's own answers, so accuracy is agreement" if right is None else "the labels that were given"
    exam = ChoiceExam(pictures[held_out], (outputs.argmax(1).numpy() if right is None else right)[held_out], truth)
    calibrates = right is not None and task.kind == "classify"
    bundle = measured(bundle, bundle.manifest.strategies, exam, open_engine(1), calibrates=calibrates)
    split = f"after {after or cut.names[0]}, at {cut.share:.0%} of its FLOPs"
    bundle = bundle.changed(origin={"network": type(network).__name__, "split": split})
    bundle.save(folder)
    return bundle


class _Logits(nn.Module):
    """Undoes a network's own softmax."""

    def forward(self, probabilities: Tensor) -> Tensor:
        return (probabilities + 1e-12).log()


def _task(inputs: Tensor, classes: Sequence[str], actions: Sequence[str]) -> TaskSpec:
    names = classes if len(classes) else actions
    if (len(classes) and len(actions)) or isinstance(names, str) or len(names) < 2:
        raise InputError("Give a list of two or more names, as either `classes` for a classifier or `actions`.")
    _, channels, height, width = inputs.shape
    try:
        return TaskSpec(
            kind="classify" if len(classes) else "act",
            classes=tuple(map(str, names)),
            class_ids=tuple(range(len(names))),
            width=width,
            height=height,
            channels=3 if len(classes) else channels,
        )
    except ValidationError as error:
        raise InputError(f"No bundle can hold that: {first_fault(error)}. Check the examples' shape.") from error


def _checked_labels(labels: Tensor | Array | Sequence[int], count: int, choices: int) -> Array:
    right = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if right.shape != (count,) or not np.isin(right, np.arange(choices)).all():
        raise InputError(f"The labels don't fit. Give {count} numbers from 0 to {choices - 1}, one for each example.")
    return right


@torch.no_grad()
def _outputs(network: nn.Module, inputs: Tensor, choices: int, device: torch.device) -> Tensor:
    try:
        parts = [network(each.to(device, copy=True)) for each in inputs.split(_BATCH)]
    except Exception as error:  # the user's code may fail in any way
        raise InputError(f"The network fails on the examples: {error}. Give inputs that it takes.") from error
    if not isinstance(parts[0], Tensor) or parts[0].shape != (_BATCH, choices):
        given = list(parts[0].shape) if isinstance(parts[0], Tensor) else f"a {type(parts[0]).__name__}"
        raise InputError(
            f"For {_BATCH} examples the network gives {given}, and {choices} names need [{_BATCH}, {choices}]. "
            "Give a name for each output. For a detector, use `tandem import`."
        )
    if not (outputs := torch.cat(parts).cpu()).isfinite().all():
        raise InputError("The network gives NaN or infinity for some examples. Check its weights.")
    return outputs


def _exported(model: StagedModel, bottlenecks: dict[str, Bottleneck], pictures: Array) -> Bundle:
    try:
        return assemble(model, bottlenecks, [each[None] for each in pictures], open_engine(1))[0]
    except TandemError:
        raise
    except Exception as error:  # the exporter's and the runtimes' errors share no narrower base
        cause = str(error).strip().partition("\n")[0]
        raise BundleError(f"The network can't be run as ONNX: {cause} Replace that layer.") from error


def _as_policy(bundle: Bundle, task: TaskSpec) -> Bundle:
    """A camera's bundle with the policy's own channels, and a PNG in place of the JPEGs."""
    kept = [each for each in bundle.manifest.strategies if each.kind != "pixels"]
    codecs = {each.codec: bundle.manifest.codecs[each.codec] for each in kept if each.codec}
    png = Strategy("png", "pixels", _LOCAL, "png", _LOCAL)
    return bundle.changed(task=task, codecs={**codecs, "png": LosslessCodec(kind="png")}, strategies=(*kept, png))


def _spread(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most)]
