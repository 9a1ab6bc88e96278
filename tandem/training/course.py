"""The steps that a first run and an update share: fit the exits, fit the bottlenecks, and finish, all in time."""

import logging
import statistics
import timeit
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import IMAGE
from tandem.core.memory import keep_freed_memory
from tandem.models.bottleneck import Bottleneck
from tandem.models.hardware import best_device
from tandem.models.staged import StagedModel
from tandem.training.detection_exam import DetectionExam
from tandem.training.finishing import finish, finish_routine
from tandem.training.fitting import Effort, fit_bottlenecks, fit_exits, new_bottlenecks
from tandem.training.frames import MIN_FRAMES, Example
from tandem.training.lesson import Lesson
from tandem.training.run_up import Footage
from tandem.training.schedule import Schedule

EXITS, BOTTLENECKS = "Training the exits:", "Training the bottlenecks:"
TRUNK_CROPS = "trunk crops"  # in a bundle's origin: how many the trunk has learnt from, over all its ancestors

_BOTTLENECK_SHARE = {True: 0.25, False: 0.15}  # of the time for fitting: with the trunk, and for the decoders alone
_FINISHING_SHARE = 0.35  # at most, unless that would leave too few validation frames
_MEASURING_SHARE = 0.5  # of the time for finishing; the search for int8 ends where this begins
# Finishing, in the time of one frame in torch: the export, with the trunk and without, and each validation frame.
_EXPORT_FRAMES, _VALIDATION_FRAMES = {True: 420, False: 80}, {True: 11, False: 5}
_LEAST_EXIT_STEPS, _LEAST_BOTTLENECK_STEPS = 60, 10  # with fewer, a model finds nothing
_FAILED_SPLIT_SHARE = 0.2  # of the AP50 of the exit that finishes it

_log = logging.getLogger(__name__)


class Course:
    """One model's training. While `whole` is false, the trunk and the encoders stay as they are."""

    def __init__(
        self,
        model: StagedModel,
        lesson: Lesson,
        validation: Sequence[Example],
        schedule: Schedule,
        random: np.random.Generator,
        effort: Effort = Effort(),  # noqa: B008
        whole: bool = True,
    ) -> None:
        keep_freed_memory()
        self.model, self.whole, self.validation = model, whole, validation
        self.bottlenecks: dict[str, Bottleneck] = {}
        self.save: Callable[[], None] = lambda: None  # called now and then while fitting
        self.trunk_crops = 0
        self.lesson, self._schedule, self._random, self._effort = lesson, schedule, random, effort
        self._frame_s = _frame_s(model)
        most_s = _FINISHING_SHARE * schedule.left_s()
        while not effort.steps and len(self.validation) >= 2 * MIN_FRAMES and self.finishing_s() > most_s:
            self.validation = self.validation[::2]
        self._device = best_device()
        model.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def finishing_s(self) -> float:
        """The time to leave for `finish`."""
        return self._frame_s * (_EXPORT_FRAMES[self.whole] + _VALIDATION_FRAMES[self.whole] * len(self.validation))

    def fit_exits(self, share: float = 1.0, name: str = EXITS) -> None:
        """Spends that share of the exits' time that is left, or of their steps if those are counted."""
        later = _BOTTLENECK_SHARE[self.whole] if self.model.splits else 0.0
        own = (1 - later) * (1 - self._schedule.done(name))
        progress = self._phase(name, share * own / max(own + later, 1e-9), share, _LEAST_EXIT_STEPS)
        crops = fit_exits(self.model, self.lesson, progress, self._random, self._effort, trunk=self.whole)
        self.trunk_crops += crops if self.whole else 0

    def fit_bottlenecks(self) -> None:
        """Spends the rest of the time for fitting. Bottlenecks that are there already are trained on."""
        if self.model.splits:
            self.bottlenecks = self.bottlenecks or new_bottlenecks(self.model, self.lesson, self._random)
            for each in self.bottlenecks.values():
                each.to(self._device)
            progress = self._phase(BOTTLENECKS, 1.0, _BOTTLENECK_SHARE[self.whole], _LEAST_BOTTLENECK_STEPS)
            fit_bottlenecks(self.model, self.bottlenecks, self.lesson, progress, self._random, self._effort, self.whole)

    def finish(self, truth: str, parent: Bundle | None = None, footage: Footage = Footage()) -> Bundle:  # noqa: B008
        """The bundle. Unless the course is whole, it is `parent` with new exits and decoders."""
        self._schedule.show("Exporting, calibrating and measuring", "")
        exam = DetectionExam(self.validation, truth)
        if self.whole or parent is None:
            bundle = finish(self.model, self.bottlenecks, self.lesson, exam, footage, self._has_time)
        else:
            bundle = finish_routine(parent, self.model, self.bottlenecks, self.lesson, exam)
        if failed := failed_splits(bundle):
            _log.warning("The split at %s finds almost nothing at any rate. Train for longer.", " and ".join(failed))
        return bundle

    def _has_time(self) -> bool:
        return bool(self._effort.steps) or self._schedule.left_s() > _MEASURING_SHARE * self.finishing_s()

    def _phase(self, name: str, time_share: float, step_share: float, least_steps: int) -> Iterator[float]:
        if self._effort.steps:
            return self._schedule.phase(name, 0, max(1, round(step_share * self._effort.steps)), self.save)
        seconds = time_share * (self._schedule.left_s() - self.finishing_s())
        return self._schedule.phase(name, seconds, max(1, round(least_steps * min(1, 2 * time_share))), self.save)


def failed_splits(bundle: Bundle) -> list[str]:
    """The tensors at which no rate keeps much of the accuracy of the local exit that the edge runs."""
    manifest, measured = bundle.manifest, bundle.profile.strategies
    works: dict[str, bool] = {}
    for each in manifest.strategies:
        if each.kind == "split" and each.codec and each.tail in measured:
            split = getattr(manifest.codecs[each.codec], "restores", each.codec)
            good = measured[each.name].accuracy >= _FAILED_SPLIT_SHARE * measured[each.tail].accuracy
            works[split] = works.get(split, False) or good
    return [split for split, good in works.items() if not good]


@torch.no_grad()
def _frame_s(model: StagedModel) -> float:
    """What one frame takes in torch under this machine's present load, on one thread as finishing has."""
    image = torch.zeros(1, 3, model.task.height, model.task.width).contiguous(memory_format=torch.channels_last)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    times_s = timeit.repeat(lambda: model.eval()({IMAGE: image}, model.exits), repeat=3, number=4)
    torch.set_num_threads(threads)
    return statistics.median(times_s) / 4
