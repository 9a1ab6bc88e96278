"""What differs between a detector, a classifier and a policy: the input, the answer and its bytes."""

from collections.abc import Callable
from typing import Protocol

from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.answers import Answer
from tandem.core.frame import Array, Image
from tandem.runtime.act import ActTask
from tandem.runtime.classify import ClassifyTask
from tandem.runtime.detect import DetectTask


class Task(Protocol):
    """An answer passes through its bytes wherever it was computed, so vehicle and edge give the same."""

    def prepare(self, image: Image) -> Array:
        """The model's input for a frame: uint8 [1, height, width, channels]. InputError if it isn't one."""

    def example(self, picture: Image) -> Image:
        """A frame that the task takes, from a made-up BGR picture, to warm a model up or to check it."""

    def reply(self, output: Array, calibration: Calibration) -> bytes:
        """The answer in an exit's tensor, as bytes that don't depend on the frame's size."""

    def answer(self, reply: bytes, frame_size: tuple[int, int]) -> Answer:
        """The answer for a frame of that width and height; PayloadError if the reply is malformed."""


def task_for(spec: TaskSpec) -> Task:
    """The task that a manifest names."""
    tasks: dict[str, Callable[[TaskSpec], Task]] = {"detect": DetectTask, "classify": ClassifyTask, "act": ActTask}
    return tasks[spec.kind](spec)
