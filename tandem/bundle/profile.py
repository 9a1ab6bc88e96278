"""The measured table of a bundle: all that a selector or a simulator knows about a model."""

import itertools
import math

from pydantic import Field, NonNegativeFloat, field_validator

from tandem.core.record import Record


class StrategyProfile(Record):
    """One strategy, measured on validation frames."""

    accuracy: float = Field(ge=0, le=1)  # the task's metric: AP50 for a detector
    class_accuracy: dict[str, float] = {}  # only the classes that the frames hold
    accuracy_by_age: tuple[tuple[float, NonNegativeFloat], ...] = ()  # (the answer's age in ms, accuracy)
    bytes: float = Field(ge=0)  # mean payload; 0 for a local strategy
    key_bytes: float = Field(default=0.0, ge=0)  # mean key frame, for a codec with memory; `bytes` is of the others
    vehicle_flops: int
    edge_flops: int
    vehicle_ms: NonNegativeFloat
    edge_ms: NonNegativeFloat
    confidence: tuple[float, ...] = ()  # for each frame
    correctness: tuple[float, ...] = ()  # for each frame, from 0 to 1

    def kept_by_age(self) -> list[tuple[float, float]]:
        """(The answer's age in ms, the share of its accuracy that it keeps). Unmeasured, an old one keeps nothing."""
        aged = sorted(each for each in self.accuracy_by_age if each[0] > 0)
        if not aged or not self.accuracy:
            return [(0.0, 0.0)]
        (ages_ms, accuracies), fresh = zip(*aged, strict=True), self.accuracy
        # Earlier profiles scored the ages on other frames than `accuracy`, often easier ones. On any frames, the first
        # step in age loses about half of what the second does, or more.
        if len(aged) > 1 and accuracies[1] > 0:
            fresh = max(fresh, min(accuracies[0] * math.sqrt(accuracies[0] / accuracies[1]), 1.0))
        kept = itertools.accumulate((each / fresh for each in accuracies), min, initial=1.0)
        return list(zip((0.0, *ages_ms), kept, strict=True))


class Profile(Record):
    """Times are those of one thread of `device`; vehicles and servers measure their own."""

    strategies: dict[str, StrategyProfile]
    step_ms: dict[str, NonNegativeFloat]  # keyed as in `Manifest.vehicle_steps` and `Manifest.edge_steps`
    frames: int
    truth: str  # where the validation labels came from
    device: str

    @field_validator("truth")
    @classmethod
    def _as_unicode(cls, truth: str) -> str:
        """It may hold a file's name, which needn't be Unicode."""
        return truth.encode(errors="replace").decode()

    @property
    def has_accuracy(self) -> bool:
        """False for a model that was imported with no drive. Its accuracies are all 0, so a selector ranks by cost."""
        return self.frames > 0
