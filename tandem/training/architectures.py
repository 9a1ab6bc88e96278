"""The detectors that can be trained. A bundle's `origin["backbone"]` says which one it holds."""

from collections.abc import Sequence

from tandem.bundle.manifest import TaskSpec
from tandem.models.detector import staged_detector
from tandem.models.staged import StagedModel
from tandem.training.detection_lesson import DetectionLesson
from tandem.training.frames import Example
from tandem.training.lesson import Lesson


def new_detector(task: TaskSpec, backbone: str) -> StagedModel:
    """A detector whose exits are untrained."""
    return staged_detector(task, backbone)


def lesson_for(backbone: str, examples: Sequence[Example]) -> Lesson:  # noqa: ARG001
    """How that detector learns from those examples."""
    return DetectionLesson(examples)
