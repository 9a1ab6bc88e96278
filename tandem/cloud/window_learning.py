"""The loop's side of learning: it gathers a window's material, and publishes what passes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tandem.cloud import lineage
from tandem.cloud.chores import Chores
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.learning import BadWindowError, Material, Outcome, has_weights, learn, training_s
from tandem.cloud.ledger import Window
from tandem.cloud.provided import Provided, check_own_classes
from tandem.cloud.refused import keep_refused, read_refused
from tandem.cloud.reporting import report_on, save_report
from tandem.cloud.samples import Sample, draw, read_sample
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import WindowReport
from tandem.cloud.workers import WorkerError
from tandem.core.errors import TandemError
from tandem.storage.layout import SegmentName


def learn_window(
    window: Window,
    samples: Sequence[Sample],
    provided: Provided,
    chores: Chores,
    dispatch: Dispatch,
    settings: CloudSettings,
) -> WindowReport | None:
    """Trains, judges and publishes. None if what the candidate was made of has been withdrawn meanwhile."""
    chores.now(f"training on window {window.number}")
    material = _material(window, samples, provided, chores, settings)
    outcome: Outcome | Exception
    with chores.spending() as spent_s:
        try:
            outcome = dispatch.one(partial(learn, material, settings), training_s(material, settings))
        except BadWindowError as error:
            outcome = error
        except WorkerError as error:
            raise TandemError(
                f"The training on window {window.number} keeps failing: {error}. Give the workers more memory, or "
                "lower batch or replay_frames. The next run goes on with this window."
            ) from error
    parents = lineage.in_good_standing(chores.publisher.published())[-1:]
    if parents != ([material.parent.id] if material.parent else []) or _is_withdrawn(material.uploads, chores):
        return None
    report = report_on(window, material, outcome, spent_s())
    chores.save()
    if isinstance(outcome, Outcome) and settings.candidates:
        outcome.candidate.save(Path(settings.candidates).expanduser() / outcome.candidate.id)
    if isinstance(outcome, Outcome) and not report.summary.passed and not has_weights(material.parent):
        keep_refused(chores.store, material.parent, outcome.candidate, material.uploads)
    save_report(chores.store, report)  # first, so that a restart knows which bundle to look for
    if isinstance(outcome, Outcome) and report.summary.passed:
        note = {"window": window.number, "parent": report.summary.parent, "ap50": report.summary.ap50}
        chores.publisher.publish(outcome.candidate, note)
        keep_refused(chores.store, material.parent, None)
    return report


def _material(
    window: Window, samples: Sequence[Sample], provided: Provided, chores: Chores, settings: CloudSettings
) -> Material:
    store, fetch = chores.store, chores.publisher.fetch
    is_unwanted, random = chores.unwanted(), np.random.default_rng([settings.seed, window.number])
    wanted = [each for each in samples if not is_unwanted(each.name)]
    new = [picture for each in wanted if each.window == window.number for picture in read_sample(store, each)]
    older = [each for each in wanted if each.window != window.number]
    room = settings.replay_frames - len(provided.drives)
    held_out = draw(store, older, True, round(room * settings.held_out_share), random)
    earlier = [*provided.drives, *held_out, *draw(store, older, False, room - len(held_out), random)]

    published = chores.publisher.published()
    good = lineage.in_good_standing(published)
    parent = fetch(good[-1]) if good else None
    promoted = chores.publisher.current()
    rivals = {each: fetch(each) for each in lineage.rivals(good, promoted, settings.earlier_bundles)}
    own = check_own_classes(parent, provided.oracle_classes, settings)
    teacher = fetch(lineage.founder(published, good[-1])) if own else None
    others, in_use = list(rivals.values()), rivals.get(promoted or "")
    material = Material(new, earlier, provided.human, parent, others, teacher, provided.oracle_classes, in_use)
    kept = None if has_weights(parent) else read_refused(store, parent, settings.backbone)
    if kept is None or _is_withdrawn(kept[1], chores):
        return material
    return replace(material, refused=kept[0], refused_uploads=kept[1])


def _is_withdrawn(upload_keys: Iterable[str], chores: Chores) -> bool:
    """Whether any of them has been forgotten, or its vehicle revoked."""
    return any(map(chores.unwanted(), filter(None, map(SegmentName.of, upload_keys))))
