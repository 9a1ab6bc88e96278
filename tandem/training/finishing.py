"""From a trained staged model of any task to a bundle that is ready to save."""

import functools
from collections.abc import Callable, Mapping

import safetensors.torch
from torch import nn

from tandem.bundle.folder import Bundle, digest
from tandem.core.frame import Image
from tandem.models.bottleneck import Bottleneck
from tandem.models.staged import StagedModel
from tandem.runtime.engine import open_engine
from tandem.runtime.task import task_for
from tandem.training.assembly import assemble
from tandem.training.int8_choice import with_int8
from tandem.training.lesson import Exam, Lesson
from tandem.training.measuring import calibrated, profiled

_RANGE_EXAMPLES = 16  # frames that set the int8 ranges
_TABLE_EXAMPLES = 48  # frames that set the entropy tables


def weights_of(model: StagedModel, bottlenecks: Mapping[str, Bottleneck], notes: dict[str, str] | None = None) -> bytes:
    """Everything that was trained, as safetensors."""
    state = nn.ModuleDict({"model": model, **bottlenecks}).state_dict()
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in state.items()}, notes)


def finish(
    model: StagedModel,
    bottlenecks: Mapping[str, Bottleneck],
    lesson: Lesson,
    exam: Exam,
    camera_frame: Image | None = None,
    has_time: Callable[[], bool] = lambda: True,
) -> Bundle:
    """Exports and checks the graphs, tries int8 while there is time, calibrates, and measures the profile."""
    engine = open_engine()
    engine.compile = functools.cache(engine.compile)  # type: ignore[method-assign]
    images = lesson.images()
    inputs = [task_for(model.task).prepare(each) for each in images[:: -(-len(images) // _TABLE_EXAMPLES)]]
    bundle, examples = assemble(model, bottlenecks, inputs, engine)
    bundle = with_int8(bundle, examples[:: -(-len(examples) // _RANGE_EXAMPLES)], exam, engine, has_time)
    bundle = calibrated(bundle, exam, engine)
    bundle = profiled(bundle, exam, engine, exam.images()[0] if camera_frame is None else camera_frame)
    weights = weights_of(model, bottlenecks)
    return bundle.changed([weights], weights=digest(weights))
