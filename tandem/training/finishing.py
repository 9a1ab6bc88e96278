"""From a trained staged model of any task to a bundle that is ready to save."""

from collections.abc import Callable, Mapping, Sequence

import safetensors.torch

from tandem.bundle.folder import Bundle, digest
from tandem.core.frame import Image
from tandem.models.bottleneck import Bottleneck
from tandem.models.staged import StagedModel
from tandem.runtime.model import Model
from tandem.runtime.task import task_for
from tandem.training.assembly import assemble, exported
from tandem.training.change_fitting import with_changes
from tandem.training.int8_choice import int8_twins, replaced, with_int8
from tandem.training.lesson import Exam, Lesson
from tandem.training.measuring import measured
from tandem.training.measuring_engine import measuring_engine
from tandem.training.run_up import Footage
from tandem.training.weights import stored, weights_of

_RANGE_EXAMPLES = 16  # frames that set the int8 ranges
_TABLE_EXAMPLES = 48  # frames that set the entropy tables
_ROUTINE_BYTES = 850_000  # of exits; with the profile and the manifest, an update stays under 1 MB


def finish(
    model: StagedModel,
    bottlenecks: Mapping[str, Bottleneck],
    lesson: Lesson,
    exam: Exam,
    footage: Footage = Footage(),  # noqa: B008
    has_time: Callable[[], bool] = lambda: True,
) -> Bundle:
    """Exports and checks the graphs, tries int8 while there is time, calibrates, and measures the profile."""
    engine = measuring_engine()
    inputs = [task_for(model.task).prepare(each) for each in _spread(lesson.images(), _TABLE_EXAMPLES)]
    bundle, examples = assemble(model, bottlenecks, inputs, engine)
    bundle = with_int8(bundle, examples[:: -(-len(examples) // _RANGE_EXAMPLES)], exam, engine, has_time)
    bundle = with_changes(Model(bundle, engine=engine), footage.pairs)
    bundle = measured(bundle, bundle.manifest.strategies, exam, engine, footage.camera_frame, run_ups=footage.run_ups)
    weights = stored(weights_of(model, bottlenecks))
    return only_named(bundle.changed([weights], weights=digest(weights)))


def finish_routine(
    parent: Bundle, model: StagedModel, bottlenecks: Mapping[str, Bottleneck], lesson: Lesson, exam: Exam
) -> Bundle:
    """The parent with the model's exits and decoders. All else is carried over, whatever made it.

    A graph is in int8 if the parent's was, or if the update would otherwise be too large.
    """
    engine, manifest = measuring_engine(), parent.manifest
    assert manifest.weights is not None
    modules = {name: model.blocks[name] for name in model.exits}
    modules |= {f"decoder{number}": each.decoder for number, each in enumerate(bottlenecks.values(), 1)}
    reads = {each for name in modules for each in manifest.graphs[name].inputs}
    running = Model(parent, engine=engine)
    inferences = map(running.begin, _spread(lesson.images(), _RANGE_EXAMPLES))
    examples = [{name: inference.tensor(name) for name in reads} for inference in inferences]

    graphs, parts = dict(manifest.graphs), {}
    for name, module in modules.items():
        graphs[name], parts[name] = exported(name, module, graphs[name].inputs, examples[0], engine)
    bundle = parent.changed(parts.values(), graphs=graphs)
    twins = int8_twins(bundle, [name for name in modules if manifest.graphs[name].precision == "int8"], examples)
    for name in sorted(set(model.exits) - set(twins), key=lambda name: -len(parts[name])):
        if sum(len(twins.get(each, parts[each])) for each in model.exits) > _ROUTINE_BYTES:
            twins |= int8_twins(bundle, [name], examples)
    bundle = replaced(bundle, twins)

    changed = [each for each in manifest.strategies if (each.tail or each.exit) in model.exits]
    bundle = measured(bundle, changed, exam, engine)
    weights = stored(safetensors.torch.load(parent.parts[manifest.weights]) | weights_of(model, bottlenecks))
    return only_named(bundle.changed([weights], weights=digest(weights)))


def only_named(bundle: Bundle) -> Bundle:
    """Without the parts that were replaced on the way, which would pile up from one update to the next."""
    named = {*bundle.manifest.parts(), bundle.manifest.weights}
    return Bundle.of(bundle.manifest, {name: part for name, part in bundle.parts.items() if name in named})


def _spread(images: Sequence[Image], most: int) -> Sequence[Image]:
    return images[:: -(-len(images) // most)]
