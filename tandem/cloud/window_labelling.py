"""The loop's side of labelling: it hands out a window's segments, and stores what comes back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tandem.bundle.folder import Bundle
from tandem.cloud import lineage
from tandem.cloud.chores import Chores
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.labelling import BadSegmentError, Labelled, label_segment
from tandem.cloud.ledger import Window
from tandem.cloud.samples import Sample, list_samples, write_sample
from tandem.cloud.sampling import SAMPLERS
from tandem.cloud.settings import CloudSettings
from tandem.cloud.windows import Part, amount
from tandem.cloud.workers import WorkerError
from tandem.runtime.model import Model
from tandem.storage.segment import MAX_BYTES
from tandem.storage.store import MissingError, StoreError


def label_window(window: Window, chores: Chores, dispatch: Dispatch, settings: CloudSettings) -> list[Sample]:
    """Labels what the window still lacks. Returns all the store's samples."""
    sampler = settings.sampler or SAMPLERS[0]
    chores.now(f"labelling window {window.number}, {amount(each.name for each in window.parts).describe()}")
    samples = list(list_samples(chores.store, chores.unwanted()))
    done = {each.name.upload_key for each in samples} | window.set_aside.keys()
    parts = [each for each in window.parts if each.frames]
    good = lineage.in_good_standing(chores.publisher.published())
    student = _student(chores.publisher.fetch(good[-1])) if good else None
    at_once = min(dispatch.workers.count(), len(parts))
    frame_s = settings.labelling_s * at_once / max(1, sum(each.frames for each in parts))

    def job_for(part: Part) -> Callable[[], Labelled] | None:
        try:
            content = chores.store.get(part.name.upload_key, 0, MAX_BYTES + 1)
        except MissingError:
            return None
        except StoreError as error:
            chores.save()  # which raises, if it is the whole store that fails
            chores.set_aside(part.name, error)
            return None
        return partial(label_segment, content, part, settings.oracle, sampler, student, frame_s * part.frames)

    is_unwanted = chores.unwanted()
    lacking = [each for each in parts if each.name.upload_key not in done and not is_unwanted(each.name)]
    with chores.spending() as spent_s:
        for part, outcome in dispatch.each(lacking, job_for, settings.labelling_s):
            if isinstance(outcome, BadSegmentError | WorkerError):
                chores.set_aside(part.name, outcome)
            elif isinstance(outcome, Exception):
                raise outcome
            elif not chores.unwanted()(part.name):
                window.cut_short += outcome.is_cut_short
                samples.append(write_sample(chores.store, part.name, window.number, outcome.pictures, settings.truth))
                if chores.unwanted()(part.name):  # a `forget` may have listed the samples just before that
                    chores.store.delete([samples.pop().key])
    window.labelling_s += spent_s()
    chores.save()
    return samples


def _student(bundle: Bundle) -> Bundle:
    """With only the parts that its default strategy needs, since every job carries it."""
    manifest = bundle.manifest
    graphs = manifest.graphs_for(Model(bundle, threads=1).default_strategy.exit)
    needed = {manifest.profile, *(manifest.graphs[each].part for each in graphs)}
    return replace(bundle, parts={name: part for name, part in bundle.parts.items() if name in needed})
