"""Trains, chooses and measures the policy's autoencoders anew, and the policy too if asked."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from pydantic import TypeAdapter

from tandem.bundle.folder import Bundle, check_destination, digest
from tandem.core.files import replace_durably
from tandem.core.memory import keep_freed_memory
from tandem.lane.task import TEST_SEEDS, VALIDATION_SEEDS
from tandem.models.lane_policy import WEIGHTS, save_lane_policy, trained_lane_policy
from tandem.models.staged import StagedModel
from tandem.studies.lane.compressors import Compressor, read_compressors, save_compressors
from tandem.studies.lane.ladders import Ladders
from tandem.studies.lane.measured_policy import (
    HEAD,
    LOSSES,
    RECORD,
    Candidate,
    Loss,
    MeasuredPolicy,
    share_of,
    strategy_name,
)
from tandem.studies.lane.policy_bundle import COMPRESSORS, exam_of, policy_bundle, profile_on
from tandem.studies.lane.retrain_settings import LaneRetrainSettings
from tandem.studies.lane.searching import Trials
from tandem.training.dqn import ROUNDS, train_dqn
from tandem.training.measuring_engine import measuring_engine
from tandem.training.schedule import Show, unseen

BUNDLE = "bundle"
_EXAM_DECISIONS = 400
_TRIED = TypeAdapter(list[Candidate])


def retrain(folder: Path, settings: LaneRetrainSettings, show: Show = unseen) -> tuple[StagedModel, MeasuredPolicy]:
    """Writes the study's record, the compressors and `bundle` into the folder. Gives the policy and that record.

    Each search is kept there as it ends, and a run with the same policy and settings goes on from those.
    """
    check_destination(folder / BUNDLE)
    folder.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    torch.set_flush_denormal(True)
    weights = _new_policy(folder, show) if settings.dqn else WEIGHTS
    model, asked = trained_lane_policy(weights), settings.model_dump_json(include=set(LaneRetrainSettings.model_fields))
    key = b"".join([asked.encode(), *(each.numpy().tobytes() for each in model.parameters())])
    kept = folder / f"searches-{digest(key)[:16]}"
    kept.mkdir(exist_ok=True)
    ladders, trials = Ladders(model, settings, show), Trials(model, settings, show)
    planned: list[tuple[str, Loss]] = [(HEAD, "coded"), *((split, loss) for split in model.splits for loss in LOSSES)]
    searches = [_searched(split, loss, ladders, trials, kept) for split, loss in planned]
    candidates = [each for (*thinner, last), one in searches for each in (*thinner, trials.confirmed(last, one))]
    compressors = {last.name: one for (*_, last), one in searches if last.loss != "reconstruction"}
    show("Exporting and measuring the bundle", "")
    bundle, policy = _measure(model, compressors, candidates, trials, {"autoencoders": ladders.training})
    save_compressors(compressors, folder / COMPRESSORS)
    policy.save(folder / RECORD)
    bundle.save(folder / BUNDLE)
    return model, policy


def _searched(
    split: str, loss: Loss, ladders: Ladders, trials: Trials, kept: Path
) -> tuple[list[Candidate], Compressor]:
    """The candidates that were tried, and the last one's compressor."""
    name = strategy_name(split, loss)
    weights, record = kept / f"{name}.safetensors", kept / f"{name}.json"
    if not record.exists():
        tried, last = trials.search(ladders.trained(split, loss), loss)
        save_compressors({name: last}, weights)
        replace_durably(record, _TRIED.dump_json(tried))
    return _TRIED.validate_json(record.read_bytes()), read_compressors(weights)[name]


def _measure(
    model: StagedModel,
    compressors: Mapping[str, Compressor],
    candidates: Sequence[Candidate],
    trials: Trials,
    origin: Mapping[str, str],
) -> tuple[Bundle, MeasuredPolicy]:
    """The bundle, whose own profile is the validation one, and the record for the study."""
    engine = measuring_engine()
    bundle = policy_bundle(model, compressors, engine).changed(origin=origin)
    last = {each.name: each for each in candidates}
    seen = {name: share_of(each.validation, trials.unsplit_validation).mean for name, each in last.items()}
    confirmed = {name: share_of(each.test, trials.unsplit_test).mean for name, each in last.items() if each.test}
    validation, test = (
        profile_on(bundle, exam_of(model, seeds, _EXAM_DECISIONS), shares, engine)
        for seeds, shares in ((VALIDATION_SEEDS, seen), (TEST_SEEDS, seen | confirmed))
    )
    bundle = bundle.with_profile(validation)
    return bundle, MeasuredPolicy(
        manifest=bundle.manifest,
        validation=validation,
        test=test,
        splits=model.splits,
        threshold=trials.settings.threshold,
        unsplit_validation=trials.unsplit_validation,
        unsplit_test=trials.unsplit_test,
        candidates=tuple(candidates),
    )


def _new_policy(folder: Path, show: Show) -> Path:
    """Each round starts from the last one's stored weights. One that an earlier run finished isn't trained again."""
    start = None
    for number, settings in enumerate(ROUNDS, 1):
        path = folder / f"policy-round{number}.safetensors"
        if not path.exists():
            for progress in train_dqn(settings, start):
                show(f"Training the policy, round {number}", f"{progress.decisions / settings.decisions:.0%}")
            save_lane_policy(progress.model, path, f"round {number} of `tandem study lane --retrain`")
        start = trained_lane_policy(path)
    return path
