"""Algorithm 1 for the policy: a candidate is chosen by its reward on validation seeds, and confirmed on unseen ones."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tandem.lane.task import TEST_SEEDS, VALIDATION_SEEDS
from tandem.models.staged import StagedModel
from tandem.studies.compression_search import thinnest
from tandem.studies.lane.compressors import Compressor, SplitPolicy
from tandem.studies.lane.driving import Highways
from tandem.studies.lane.measured_policy import Candidate, Drives, Loss
from tandem.studies.lane.retrain_settings import LaneRetrainSettings
from tandem.training.dqn import action_values

_ROUND = 8  # episodes, after each round of which a candidate that is plainly short is given up


class Trials:
    """Drives every candidate on the same seeds as the unsplit policy."""

    def __init__(self, model: StagedModel, settings: LaneRetrainSettings) -> None:
        self._model, self.settings, self._highways = model, settings, Highways()

    @cached_property
    def unsplit_validation(self) -> Drives:
        """What the threshold is a share of."""
        return self._highways.drive(action_values(self._model), VALIDATION_SEEDS[: self.settings.validation_episodes])

    @cached_property
    def unsplit_test(self) -> Drives:
        """What the final figures are shares of."""
        return self._highways.drive(action_values(self._model), TEST_SEEDS[: self.settings.test_episodes])

    def search(self, ladder: Iterable[Compressor], loss: Loss) -> tuple[list[Candidate], Compressor]:
        """One split's candidates, thinnest first, up to the first that keeps the reward, and the last of them."""
        tried: dict[Compressor, Candidate] = {}

        def share(compressor: Compressor) -> float:
            tried[compressor] = self._validated(compressor, loss)
            return tried[compressor].validation.share_of(self.unsplit_validation).mean

        if chosen := thinnest(ladder, share, self.settings.threshold):
            tried[chosen] = tried[chosen].model_copy(update={"is_chosen": True})
        return list(tried.values()), list(tried)[-1]

    def confirmed(self, candidate: Candidate, compressor: Compressor) -> Candidate:
        """With its drives on the unseen seeds, which change no choice."""
        drives = self._highways.drive(SplitPolicy(self._model, compressor), TEST_SEEDS[: self.settings.test_episodes])
        return candidate.model_copy(update={"test": drives})

    def _validated(self, compressor: Compressor, loss: Loss) -> Candidate:
        """Only falling short ends the drives early, so that a lucky start chooses nothing."""
        policy, seeds = SplitPolicy(self._model, compressor), VALIDATION_SEEDS[: self.settings.validation_episodes]
        drives = Drives(rewards=(), crashes=())
        for start in range(0, len(seeds), _ROUND):
            more = self._highways.drive(policy, seeds[start : start + _ROUND])
            drives = Drives(rewards=drives.rewards + more.rewards, crashes=drives.crashes + more.crashes)
            if (share := drives.share_of(self.unsplit_validation)).mean + share.margin < self.settings.threshold:
                break
        shape, size = compressor.shape, round(float(np.mean(policy.sizes)), 1)
        return Candidate(
            split=shape.split, loss=loss, channels=shape.latent_channels, bytes=size, validation=drives, is_chosen=False
        )
