"""Scores a stream of answers against a stream of truth, paired by stamp."""

import itertools
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from tandem.core.answers import Detections
from tandem.scoring.class_names import map_classes
from tandem.scoring.precision import ap50, truth_counts
from tandem.scoring.truth import Truth

MAX_FRAMES = 100_000  # the newest are kept: about an hour at 30 frames a second
_MAX_WAITING = 1000  # halves of a pair whose other half hasn't come


@dataclass(frozen=True)
class StreamScore:
    """An AP50 is None where there is no true box to score against."""

    frames: int  # that have truth
    answered: int  # of those
    ap50: float | None  # on the answered frames; the mean over classes
    ap50_all_frames: float | None  # a frame with no answer counts as one in which nothing was found
    class_ap50: dict[str, float]
    group_ap50: dict[str, float]  # vehicles and people
    class_boxes: dict[str, int]  # how many true boxes count, in the answered frames
    unmatched_boxes: dict[str, int]  # by the truth's classes that the model has no class for

    def describe(self) -> str:
        """The score in one line."""
        if not self.frames:
            return "No truth has come, so there is no AP50."
        if self.ap50 is None:
            return f"No AP50: of {self.frames} frames with truth, {self.answered} were answered, with no box to score."
        classes = ", ".join(f"{name} {value:.3f}" for name, value in self.class_ap50.items())
        text = f"AP50 {self.ap50:.3f} on {self.answered} answered frames of {self.frames} ({classes})."
        if self.answered < self.frames:
            text += f" With the others as misses: {self.ap50_all_frames:.3f}."
        if self.unmatched_boxes:
            text += f" Not scored, as the bundle has no such class: {', '.join(self.unmatched_boxes)}."
        return text


@dataclass(slots=True)
class _Pair:
    truth: Truth | None = None
    answer: Detections | None = None


class StreamScorer:
    """Either half of a pair may come first. A stamp that comes again, as in a looping bag, is a new frame."""

    def __init__(self, model_classes: Sequence[str] | None = None) -> None:
        """Without the model's classes, a true class that is never answered scores 0."""
        self._model_classes = model_classes
        self._frames: deque[_Pair] = deque(maxlen=MAX_FRAMES)
        self._waiting: deque[tuple[int, _Pair]] = deque(maxlen=_MAX_WAITING)

    def add_truth(self, stamp_ns: int, truth: Truth) -> None:
        """Counts a frame."""
        pair = self._pair(stamp_ns, lacking="truth")
        pair.truth = truth
        self._frames.append(pair)

    def add_answer(self, stamp_ns: int, answer: Detections) -> None:
        """An answer counts once its frame has truth."""
        self._pair(stamp_ns, lacking="answer").answer = answer

    def score(self) -> StreamScore:
        """The score so far."""
        every = [(each.answer, each.truth) for each in self._frames if each.truth is not None]
        all_truths = [truth for _, truth in every]
        answers = [answer for answer, _ in every if answer is not None]
        truths = [truth for answer, truth in every if answer is not None]
        true_boxes = truth_counts(all_truths)
        class_map = map_classes(list(true_boxes), self._model_classes or _guess_classes(answers, list(true_boxes)))
        by_class = over_all = ap50(answers, truths, class_map.classes)
        if len(answers) < len(every):
            filled = [Detections.empty(()) if answer is None else answer for answer, _ in every]
            over_all = ap50(filled, all_truths, class_map.classes)
        return StreamScore(
            frames=len(every),
            answered=len(answers),
            ap50=statistics.fmean(by_class.values()) if by_class else None,
            ap50_all_frames=statistics.fmean(over_all.values()) if over_all else None,
            class_ap50=by_class,
            group_ap50=ap50(answers, truths, class_map.road_groups),
            class_boxes=truth_counts(truths, class_map.classes),
            unmatched_boxes={name: count for name, count in true_boxes.items() if not class_map.pairs[name]},
        )

    def _pair(self, stamp_ns: int, lacking: str) -> _Pair:
        """The oldest frame of that stamp which lacks this half, or else a new one."""
        for number, (stamp, pair) in enumerate(self._waiting):
            if stamp == stamp_ns and getattr(pair, lacking) is None:
                # Each side comes in order, so an older frame that lacks this half will never get it.
                older = list(itertools.islice(self._waiting, number))
                for _ in range(number + 1):
                    self._waiting.popleft()
                self._waiting.extendleft(each for each in reversed(older) if getattr(each[1], lacking) is not None)
                return pair
        self._waiting.append((stamp_ns, _Pair()))
        return self._waiting[-1][1]


def _guess_classes(answers: Sequence[Detections], true_classes: Sequence[str]) -> list[str]:
    seen = sorted({name for each in answers for name in each.classes})
    return seen + [name for name, partners in map_classes(true_classes, seen).pairs.items() if not partners]
