"""Accuracy by update: every candidate on the same frames, which the camera never played."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tandem.bundle.folder import Bundle
from tandem.cloud.gate_scoring import HeldOut
from tandem.cloud.gate_settings import GateSettings
from tandem.cloud.gate_verdict import ALL
from tandem.core.frame import Frame
from tandem.runtime.model import Model
from tandem.training.frames import Example


@dataclass(frozen=True)
class Update:
    """A candidate. Its AP50s are None where there is nothing to score it on."""

    model: Model
    accepted: bool
    ap50: float | None  # of its default strategy
    first_exit_ap50: float | None
    objects: int | None = None


def first_exit(bundle: Bundle) -> str:
    """The exit that the demo's weak vehicle is held to."""
    return bundle.manifest.exits[0]


def labelled(frames: Iterable[Frame], oracle: str) -> list[Example]:
    """The frames with the oracle's boxes, of which nothing is cached."""
    from tandem.training.labelling import Labeller

    labeller = Labeller(oracle, cache=False)
    return [Example(0, each, labeller.truth(each), True) for each in frames]


def scored(bundle: Bundle, accepted: bool, unseen: Sequence[Example]) -> Update:
    """As the gate scores: each class weighs as much as its objects."""
    model, frames = Model(bundle), HeldOut(unseen, bundle.manifest.task.classes, GateSettings.checked({}), {})
    if not frames.objects[ALL]:
        return Update(model, accepted, None, None, 0)
    names = model.default_strategy.name, first_exit(bundle)
    scores = frames.scores(model, [each for each in bundle.manifest.strategies if each.name in names])
    return Update(model, accepted, scores[names[0]][ALL], scores[names[1]][ALL], frames.objects[ALL])


def as_profiled(bundle: Bundle) -> Update:
    """The user's own bundle, with the figures that it came with."""
    model, profile = Model(bundle), bundle.profile
    if not profile.has_accuracy:
        return Update(model, True, None, None)
    best, first = (profile.strategies[name].accuracy for name in (model.default_strategy.name, first_exit(bundle)))
    return Update(model, True, best, first)
