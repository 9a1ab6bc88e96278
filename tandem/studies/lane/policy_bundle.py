"""The split policy as a bundle, which `tandem edge` serves, and its profiles."""

from collections.abc import Mapping, Sequence

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import LosslessCodec
from tandem.bundle.profile import Profile
from tandem.lane.experience import record
from tandem.lane.task import ACROSS_PX, ALONG_PX, STACK
from tandem.models.lane_policy import greedy, trained_lane_policy
from tandem.models.staged import StagedModel
from tandem.runtime.engine import Engine, open_engine
from tandem.studies.lane.compressors import Compressor, read_compressors
from tandem.studies.lane.measured_policy import LOCAL, PNG, RAW, MeasuredPolicy
from tandem.studies.measured import SHIPPED
from tandem.training.assembly import Cutting
from tandem.training.dqn import action_values
from tandem.training.imitation import ChoiceExam
from tandem.training.measuring import measured

COMPRESSORS = "lane_compressors.safetensors"
_EXAM_STRIDE = 3  # neighbouring decisions share three of their four frames
_LANE_CHANGE_COST = 0.1


def policy_bundle(model: StagedModel, compressors: Mapping[str, Compressor], engine: Engine) -> Bundle:
    """With the strategies `q_values`, `raw`, `png`, and one of each compressor's name. It has no profile yet."""
    example = np.random.default_rng(0).integers(256, size=(ALONG_PX, ACROSS_PX, STACK), dtype=np.uint8)
    cutting = Cutting(model, example, engine)
    for name, each in sorted(compressors.items()):
        encoder, decoder = f"{name}-encoder", f"{name}-decoder"
        cutting.add_graph(encoder, each.encoder, each.shape.reads)
        cutting.add_graph(decoder, each.decoder, encoder)
        codec = cutting.latent_codec(encoder, decoder, each.shape.tables)
        cutting.add_codec(name, codec.model_copy(update={"restores": each.shape.split}), {name: LOCAL})
    cutting.add_codec(RAW, LosslessCodec(kind="raw"), {RAW: LOCAL})
    cutting.add_codec(PNG, LosslessCodec(kind="png"), {PNG: LOCAL})
    return cutting.bundle()


def shipped_bundle() -> Bundle:
    """The shipped policy with its trained compressors and its profile. Exporting it takes a few seconds."""
    known = MeasuredPolicy.open()
    bundle = policy_bundle(trained_lane_policy(), read_compressors(SHIPPED / COMPRESSORS), open_engine(1))
    return bundle.changed(origin=known.manifest.origin).with_profile(known.validation)


def profile_on(bundle: Bundle, exam: ChoiceExam, shares: Mapping[str, float], engine: Engine) -> Profile:
    """Bytes and times from the bundle itself. `shares` are of the unsplit reward; a strategy without one is exact."""
    profile = measured(bundle, bundle.manifest.strategies, exam, engine, calibrates=False).profile
    rows = {
        name: row.model_copy(
            update={"accuracy": round(min(max(0.0, shares.get(name, 1.0)), 1.0), 4), "accuracy_by_age": ()}
        )
        for name, row in profile.strategies.items()
    }
    return profile.model_copy(update={"strategies": rows})


def exam_of(model: StagedModel, seeds: Sequence[int], count: int) -> ChoiceExam:
    """Observations from the policy's drives. An action is right if it gives up less than a lane change costs."""
    drives = record(greedy(model), count * _EXAM_STRIDE, seeds, epsilon=0)
    observations = drives.observations(drives.rows[::_EXAM_STRIDE][:count])
    values = action_values(model)(observations).numpy()
    right = [np.flatnonzero(each.max() - each < _LANE_CHANGE_COST) for each in values]
    truth = "accuracy is the share of the unsplit policy's reward; correctness is by that policy's values"
    return ChoiceExam(observations, right, truth)
