"""The detectors that can be trained. A bundle's `origin["backbone"]` says which one it holds."""

from collections.abc import Sequence

from tandem.bundle.manifest import TaskSpec
from tandem.models.detector import staged_detector
from tandem.models.ssdlite import SSDLITE, staged_ssdlite
from tandem.models.staged import StagedModel
from tandem.training.detection_lesson import DetectionLesson
from tandem.training.frames import Example
from tandem.training.lesson import Lesson
from tandem.training.ssdlite_lesson import SsdLiteLesson


def new_detector(task: TaskSpec, backbone: str) -> StagedModel:
    """A detector with the backbone's pretrained weights, that has seen no drive."""
    return staged_ssdlite(task, backbone) if _is_ssdlite(backbone) else staged_detector(task, backbone)


def lesson_for(backbone: str, examples: Sequence[Example]) -> Lesson:
    """How that detector learns from those examples."""
    return SsdLiteLesson(backbone, examples) if _is_ssdlite(backbone) else DetectionLesson(examples)


def _is_ssdlite(backbone: str) -> bool:
    return backbone.partition(":")[0] == SSDLITE
