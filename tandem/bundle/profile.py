"""The measured table of a bundle: all that a selector or a simulator knows about a model."""

from pydantic import Field

from tandem.bundle.manifest import Record


class StrategyProfile(Record):
    """One strategy, measured on validation frames."""

    accuracy: float = Field(ge=0, le=1)  # the task's metric: AP50 for a detector
    class_accuracy: dict[str, float] = {}  # only the classes that the frames hold
    accuracy_by_age: tuple[tuple[float, float], ...] = ()  # (the answer's age in ms, accuracy)
    bytes: float = Field(ge=0)  # mean payload; 0 for a local strategy
    key_bytes: float = Field(default=0.0, ge=0)  # mean key frame, for a codec with memory; `bytes` is of the others
    vehicle_flops: int
    edge_flops: int
    vehicle_ms: float
    edge_ms: float
    confidence: tuple[float, ...] = ()  # for each frame
    correctness: tuple[float, ...] = ()  # for each frame, from 0 to 1


class Profile(Record):
    """Times are those of one thread of `device`; vehicles and servers measure their own."""

    strategies: dict[str, StrategyProfile]
    step_ms: dict[str, float]  # keyed as in `Manifest.vehicle_steps` and `Manifest.edge_steps`
    frames: int
    truth: str  # where the validation labels came from
    device: str

    @property
    def has_accuracy(self) -> bool:
        """False for a model that was imported with no drive. Its accuracies are all 0, so a selector ranks by cost."""
        return self.frames > 0
