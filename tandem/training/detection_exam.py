"""Scores a detector on held-out frames."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from tandem.core.answers import Answer, Detections
from tandem.core.frame import Array, Image
from tandem.scoring.precision import IGNORED, RIGHT, ap50, match, truth_counts
from tandem.training.frames import Example

_AGE_STEP_MS = 100
_MAX_AGE_MS = 500
_MIN_PAIRS = 8


class DetectionExam:
    """The metric is AP50, with each class weighted by its number of objects: a rare class's own is mostly noise."""

    def __init__(self, examples: Sequence[Example], truth: str) -> None:
        self.truth = truth
        self._examples = sorted(examples, key=lambda each: (each.drive, each.frame.index))
        self._truths = [each.truth for each in self._examples]

    def images(self) -> list[Image]:
        """The frames, in the order of their drives."""
        return [each.frame.image for each in self._examples]

    def accuracy(self, answers: Sequence[Answer]) -> tuple[float, dict[str, float]]:
        """AP50 over all classes, and for each."""
        return self._score(answers, [(each, each) for each in range(len(answers))])

    def accuracy_by_age(self, answers: Sequence[Answer]) -> list[tuple[float, float]]:
        """AP50 of answers against later frames, for the ages at which enough pairs were labelled.

        Only some frames have such pairs. So each is the share kept of those frames' own answers, times that of all.
        """
        pairs = defaultdict(list)
        for first, earlier in enumerate(self._examples):
            for second, later in enumerate(self._examples[first + 1 :], first + 1):
                age_ms = (later.frame.stamp_ns - earlier.frame.stamp_ns) / 1e6
                if later.drive != earlier.drive or not 0 < age_ms <= _MAX_AGE_MS:
                    break
                pairs[max(1, round(age_ms / _AGE_STEP_MS))].append((first, second, age_ms))
        accuracy = self.accuracy(answers)[0]
        return [
            (sum(pair[2] for pair in found) / len(found), accuracy * self._kept(answers, [pair[:2] for pair in found]))
            for _, found in sorted(pairs.items())
            if len(found) >= _MIN_PAIRS
        ]

    def marks(self, answers: Sequence[Answer]) -> list[tuple[Array, Array, int]]:
        """For each frame: the scores of the boxes that count, whether each is right, and the number of objects."""
        marks = []
        for found, truth in zip(cast("Sequence[Detections]", answers), self._truths, strict=True):
            outcomes = match(found, truth)
            counted = outcomes != IGNORED
            marks.append((found.scores[counted], outcomes[counted] == RIGHT, int((~truth.ignored).sum())))
        return marks

    def _kept(self, answers: Sequence[Answer], pairs: Sequence[tuple[int, int]]) -> float:
        fresh = self._score(answers, [(frame, frame) for _, frame in pairs])[0]
        return min(self._score(answers, pairs)[0] / fresh, 1.0) if fresh else 0.0

    def _score(self, answers: Sequence[Answer], pairs: Sequence[tuple[int, int]]) -> tuple[float, dict[str, float]]:
        truths = [self._truths[frame] for _, frame in pairs]
        by_class = ap50([cast("Detections", answers[answer]) for answer, _ in pairs], truths)
        counts = truth_counts(truths)
        return sum(by_class[name] * count for name, count in counts.items()) / max(1, sum(counts.values())), by_class
