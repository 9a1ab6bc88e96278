"""Trains, chooses and measures the policy's autoencoders anew, and the policy too if asked."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch

from tandem.bundle.folder import Bundle, check_destination
from tandem.lane.experience import record
from tandem.lane.task import TEST_SEEDS, TRAINING_SEEDS, VALIDATION_SEEDS
from tandem.models.autoencoders import Autoencoders, Design
from tandem.models.lane_policy import WEIGHTS, greedy, save_lane_policy, trained_lane_policy
from tandem.models.staged import StagedModel
from tandem.runtime.engine import open_engine
from tandem.studies.lane.compressors import Compressor, save_compressors
from tandem.studies.lane.measured_policy import LOSSES, RECORD, Candidate, Loss, MeasuredPolicy, strategy_name
from tandem.studies.lane.policy_bundle import COMPRESSORS, Decisions, policy_bundle, profile_on, with_profile
from tandem.studies.lane.retrain_settings import LaneRetrainSettings
from tandem.studies.lane.searching import Trials
from tandem.studies.networks import by_the_clock
from tandem.training.dqn import ROUNDS, DqnSettings, train_dqn
from tandem.training.policy_autoencoders import Cached, cache, fit_by_dqn_loss, fit_by_reconstruction, fit_for_coding
from tandem.training.schedule import Show, unseen

BUNDLE = "bundle"
_FITS = {"dqn": fit_by_dqn_loss, "reconstruction": fit_by_reconstruction, "coded": fit_for_coding}
# Every encoder is one projection. At conv1, each of its channels costs 0.3% of the policy's FLOPs.
_PAPERS = Design((1, 2, 4, 8, 16, 32), (2.0,) * 6, latent_rows=32, encoder_width=0, decoder_width=8)
_CODED = {
    "conv1": Design((8, 16), (1.0, 1.3), latent_rows=16, encoder_width=0, decoder_width=48),
    "conv6": Design((8, 16, 32), (3.0, 3.0, 3.0), encoder_width=0, decoder_width=48),
}
_CODED_ELSEWHERE = Design((16, 32), (1.3, 2.0), encoder_width=0, decoder_width=48)
_LOSS_SHARES = {"dqn": 0.3, "reconstruction": 0.15, "coded": 0.55}  # of the minutes
_SPLIT_SHARES = (0.5, 0.18, 0.12, 0.1, 0.05, 0.05)  # an early split's gradients cross more of the network
_EPSILON = 0.1
_TABLE_EXAMPLES = 1024
_EXAM_DECISIONS = 200


def retrain(folder: Path, settings: LaneRetrainSettings, show: Show = unseen) -> tuple[StagedModel, MeasuredPolicy]:
    """Writes the study's record, the compressors and `bundle` into the folder. Gives the policy and that record."""
    check_destination(folder / BUNDLE)
    folder.mkdir(parents=True, exist_ok=True)
    model = _new_policy(folder / WEIGHTS.name, show) if settings.dqn else trained_lane_policy()
    torch.manual_seed(0)
    show("Recording drives", "")
    cached = cache(model, record(greedy(model), settings.decisions, TRAINING_SEEDS, _EPSILON), DqnSettings())
    trials, budget = Trials(model, settings), by_the_clock(settings.minutes)
    candidates: list[Candidate] = []
    compressors: dict[str, Compressor] = {}
    for split, share in zip(model.splits, _SPLIT_SHARES, strict=True):
        for loss in LOSSES:
            show(f"Training and driving the {loss} autoencoders at {split}", "")
            design = _CODED.get(split, _CODED_ELSEWHERE) if loss == "coded" else _PAPERS
            bank = _FITS[loss](model, split, cached, design, budget(share * _LOSS_SHARES[loss]))
            (*thinner, last), compressor = trials.search(ladder(bank, split, loss, cached), loss)
            candidates += [*thinner, trials.confirmed(last, compressor)]
            if loss != "reconstruction":
                compressors[strategy_name(split, loss)] = compressor
    show("Exporting and measuring the bundle", "")
    origin = {"autoencoders": f"{settings.minutes:g} minutes on {settings.decisions} decisions and their mirror images"}
    bundle, policy = measure(model, compressors, candidates, trials, origin)
    save_compressors(compressors, folder / COMPRESSORS)
    policy.save(folder / RECORD)
    bundle.save(folder / BUNDLE)
    return model, policy


def ladder(bank: Autoencoders, split: str, loss: Loss, cached: Cached) -> Iterator[Compressor]:
    """The bank's autoencoders, thinnest first."""
    features = cached.sample(split, _TABLE_EXAMPLES) if loss == "coded" else None
    return (Compressor.of(bank, index, split, features) for index in range(len(bank.used)))


def measure(
    model: StagedModel,
    compressors: Mapping[str, Compressor],
    candidates: Sequence[Candidate],
    trials: Trials,
    origin: Mapping[str, str],
) -> tuple[Bundle, MeasuredPolicy]:
    """The bundle, whose own profile is the validation one, and the record for the study."""
    engine = open_engine(1)
    engine.compile = functools.cache(engine.compile)  # type: ignore[method-assign]
    bundle = policy_bundle(model, compressors, engine).changed(origin=origin)
    last = {strategy_name(each.split, each.loss): each for each in candidates}
    seen = {name: each.validation.share_of(trials.unsplit_validation).mean for name, each in last.items()}
    confirmed = {name: each.test.share_of(trials.unsplit_test).mean for name, each in last.items() if each.test}
    validation, test = (
        profile_on(bundle, Decisions(model, seeds, _EXAM_DECISIONS), shares, engine)
        for seeds, shares in ((VALIDATION_SEEDS, seen), (TEST_SEEDS, seen | confirmed))
    )
    bundle = with_profile(bundle, validation)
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


def _new_policy(path: Path, show: Show) -> StagedModel:
    model = None
    for number, settings in enumerate(ROUNDS, 1):
        for progress in train_dqn(settings, model):
            show(f"Training the policy, round {number}", f"{progress.decisions / settings.decisions:.0%}")
        model = progress.model
    assert model
    save_lane_policy(model, path, "the rounds of `tandem study lane --retrain`")
    return trained_lane_policy(path)
