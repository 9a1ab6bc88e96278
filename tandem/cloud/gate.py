"""Decides whether a candidate bundle may be offered to vehicles."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import FeatureCodec
from tandem.cloud.gate_scoring import Answers, HeldOut, fingerprint
from tandem.cloud.gate_settings import GateSettings
from tandem.cloud.gate_verdict import ALL, DEFAULT, HUMAN, NEW, OLDER, Check, Verdict
from tandem.core.strategy import Strategy
from tandem.runtime.model import Model
from tandem.scoring.class_names import map_classes
from tandem.training.frames import Example
from tandem.training.measuring_engine import measuring_engine

_SAME_SIZE = 1.15  # times the bytes


def judge(
    candidate: Bundle,
    current: Bundle | None,
    earlier: Sequence[Bundle],
    new: Sequence[Example],
    older: Sequence[Example],
    human: Sequence[Example],
    settings: GateSettings,
    answers: Answers | None = None,
    promoted: Bundle | None = None,
    on_gpu: Callable[..., Model] | None = None,
) -> Verdict:
    """Passes a candidate that beats `current` and `promoted` on `new`, and is close to the best on the other frames.

    No bundle may have been trained on any of the frames. Calls that share `answers` run no strategy on a frame twice.
    `on_gpu` makes a model whose heavy tails run there; without it they are judged on fewer frames.
    """
    engine = measuring_engine()
    run = on_gpu or Model
    model = run(candidate, engine=engine)
    rivals = {each.id: run(each, engine=engine) for each in (*earlier, promoted, current) if each is not None}
    classes = judged_classes(candidate.manifest.task.classes, (*earlier, promoted, current))
    answers = {} if answers is None else answers
    window, *others = (HeldOut(each, classes, settings, answers) for each in (new, older, human))

    has_gpu = on_gpu is not None
    in_use = list(dict.fromkeys(rivals[each.id] for each in (promoted, current) if each))
    checks = list(_checks(NEW, window, model, in_use, settings, has_gpu))
    for name, frames in zip((OLDER, HUMAN), others, strict=True):
        checks += _checks(name, frames, model, list(rivals.values()), settings, has_gpu)
    return Verdict(
        passed=checks[0].outcome == "passed" and all(each.outcome != "failed" for each in checks),
        ap50=_default_ap50(window, model),
        current_ap50=_default_ap50(window, rivals[current.id]) if current else None,
        checks=tuple(checks),
    )


def judged_classes(classes: tuple[str, ...], rivals: Iterable[Bundle | None]) -> tuple[str, ...]:
    """A candidate's classes, and then those of its rivals that it has lost. The gate's frames must keep them all."""
    for rival in filter(None, rivals):
        pairs = map_classes(rival.manifest.task.classes, classes).pairs
        classes += tuple(name for name, partners in pairs.items() if not partners)
    return classes


def _default_ap50(frames: HeldOut, model: Model) -> float | None:
    strategy = model.default_strategy
    return frames.scores(model, [strategy])[strategy.name][ALL] if frames.objects[ALL] else None


def _checks(
    name: str, frames: HeldOut, model: Model, rivals: Sequence[Model], settings: GateSettings, has_gpu: bool
) -> Iterator[Check]:
    """Every check on one set of frames. The default strategy's, over all classes, comes first."""
    check = functools.partial(Check, frames=name, strategy=DEFAULT, subject=ALL, objects=frames.objects[ALL])
    if frames.objects[ALL] < settings.min_objects:
        yield check(outcome="not judged", note=_too_few(frames.objects[ALL], settings))
        return
    if not rivals:
        if name == NEW:
            value, needed = _default_ap50(frames, model) or 0.0, settings.first_ap50
            yield check(outcome="passed" if value > needed else "failed", value=value, needed=needed)
        else:
            yield check(outcome="not judged", note="no earlier bundle")
        return

    own, theirs = _roles(model, model), {rival: _roles(rival, model) for rival in rivals}
    settled = [check(strategy=role, outcome=outcome, note=note) for role, outcome, note in _settled(model, theirs)]
    judged = [role for role in own if role not in {each.strategy for each in settled}]
    slow = [role for role in judged if not has_gpu and model.manifest.heavy_graphs(own[role])]
    yield from _compared(name, frames, model, theirs, [role for role in judged if role not in slow], settings)
    if slow:
        yield from _compared(name, frames.fewer, model, theirs, slow, settings)
    yield from settled


def _compared(
    name: str,
    frames: HeldOut,
    model: Model,
    theirs: dict[Model, dict[str, Strategy]],
    judged: Sequence[str],
    settings: GateSettings,
) -> Iterator[Check]:
    """The checks of those roles, each against the rival that is best at it."""

    def figures(of: Model, roles: dict[str, Strategy]) -> dict[str, dict[str, float]]:
        scores = frames.scores(of, list(dict.fromkeys(roles[role] for role in judged if role in roles)))
        return {role: scores[roles[role].name] for role in judged if role in roles}

    mine = figures(model, _roles(model, model))
    others = {rival.bundle.id: figures(rival, roles) for rival, roles in theirs.items()}
    for role in judged:
        for subject, objects in frames.objects.items():
            one = functools.partial(Check, frames=name, strategy=role, subject=subject, objects=objects)
            if objects < settings.min_objects:
                yield one(outcome="not judged", note=_too_few(objects, settings))
                continue
            value = mine[role][subject]
            best, rival_id = max((each[role][subject], key) for key, each in others.items() if role in each)
            two_errors = settings.noise / math.sqrt(frames.distinct_objects[subject])
            if (role, subject) != (DEFAULT, ALL):
                needed = best - settings.margin - two_errors
            elif name == NEW:
                needed = math.nextafter(best + settings.min_gain, math.inf)
            else:  # a few frames can't show a loss as small as the margin
                needed = best - max(settings.margin, two_errors / 2)
            outcome: Literal["passed", "failed"] = "passed" if value >= needed else "failed"
            yield one(outcome=outcome, value=value, needed=max(0.0, needed), rival=rival_id, rival_value=best)


def _settled(
    model: Model, theirs: dict[Model, dict[str, Strategy]]
) -> Iterator[tuple[str, Literal["passed", "not judged"], str]]:
    """The strategies that need no run, of the candidate and of the last rival, with the outcome and its reason."""
    own = {each.name: each for each in model.manifest.strategies}
    for name in dict.fromkeys([*own, *(each.name for each in list(theirs)[-1].manifest.strategies)]):
        prints = {fingerprint(rival.manifest, roles[name]) for rival, roles in theirs.items() if name in roles}
        if name not in own or not prints:
            yield name, "not judged", "the bundles don't share it"
        elif prints == {fingerprint(model.manifest, own[name])}:
            yield name, "passed", "unchanged"


def _roles(model: Model, candidate: Model) -> dict[str, Strategy]:
    """The strategies that stand against the candidate's. Names mean the same only in bundles with the same exits."""
    has_same_exits = set(model.manifest.exits) == set(candidate.manifest.exits)
    named = {each.name: each for each in model.manifest.strategies} if has_same_exits else {}
    for theirs, own in itertools.product(_ladders(model), _ladders(candidate)):
        if named and theirs.split == own.split and theirs.encoder != own.encoder:
            # A retrained encoder's rates move, so each meets one of its own size. The widest always meets its namesake.
            for name, size in list(own.sizes.items())[:-1]:
                if name in theirs.sizes and theirs.sizes[name] > _SAME_SIZE * size:
                    thinner = [each for each, other in theirs.sizes.items() if other <= _SAME_SIZE * size]
                    del named[name]
                    if thinner:
                        named[name] = model.manifest.strategy(thinner[-1])
    return {DEFAULT: model.default_strategy} | named


class _Ladder(NamedTuple):
    split: str
    encoder: str  # its part
    sizes: dict[str, float]  # each strategy's bytes for a key frame, which is what the gate sends; thinnest first


def _ladders(model: Model) -> list[_Ladder]:
    manifest, ladders = model.manifest, dict[str, _Ladder]()
    for each in manifest.strategies:
        if isinstance(codec := manifest.codecs.get(each.codec or ""), FeatureCodec):
            ladder = ladders.setdefault(codec.source, _Ladder(codec.restores, manifest.graphs[codec.source].part, {}))
            measured = model.bundle.profile.strategies[each.name]
            ladder.sizes[each.name] = measured.key_bytes or measured.bytes
    return list(ladders.values())


def _too_few(objects: int, settings: GateSettings) -> str:
    return f"{objects} objects, and it takes {settings.min_objects}"
