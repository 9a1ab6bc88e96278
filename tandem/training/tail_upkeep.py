"""What an update does for its parent's large tail."""

from tandem.bundle.folder import Bundle
from tandem.models.accelerated import on_gpu
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.training.course import Course
from tandem.training.detection_exam import DetectionExam
from tandem.training.finishing import only_named
from tandem.training.graft_assembly import LARGE_MODEL
from tandem.training.large_model import BOXES
from tandem.training.measuring import measured
from tandem.training.regrafting import can_regraft, regrafted
from tandem.training.schedule import Schedule

_FITTING_SHARE = 0.4  # of the time that is left, if the tail is measured after it
_LEAST_STEPS = 200


def can_measure_tail(bundle: Bundle) -> bool:
    """Whether all its strategies can run on every validation frame. A heavy tail takes a CPU a quarter of an hour."""
    return on_gpu() is not None or not any(map(bundle.manifest.heavy_graphs, bundle.manifest.strategies))


def with_tail_in_step(
    bundle: Bundle, parent: Bundle, course: Course, schedule: Schedule, steps: int
) -> tuple[Bundle, str]:
    """The course's bundle with its parent's large tail, and a sentence on what became of that."""
    is_measured, note = can_measure_tail(parent), "kept"
    if course.whole:
        if not can_regraft(bundle, parent):
            return bundle, "lost, as the task or the backbone changed. Graft again with `tandem train --onto`."
        seconds = 0 if steps else schedule.left_s() * (_FITTING_SHARE if is_measured else 1)
        progress = schedule.phase("Grafting again:", seconds, steps or _LEAST_STEPS, lambda: None)
        bundle, note = regrafted(bundle, parent, course.lesson.images(), progress), "grafted onto the new trunk"
        bundle = bundle.changed(origin={LARGE_MODEL: parent.manifest.origin[LARGE_MODEL]})
    if not is_measured:
        why = "" if course.whole else " So whole_updates=auto keeps the trunk too."
        return only_named(bundle), f"{note}, with its earlier figures, as there is no GPU to measure it on.{why}"
    # Its calibration stays, and with it the tail's id, so the edge serves old and new vehicles with one tail.
    rungs = [each for each in bundle.manifest.strategies if each.tail == BOXES]
    exam = DetectionExam(course.validation, bundle.profile.truth)
    bundle = measured(bundle, rungs, exam, open_engine(1), run=on_gpu() or Model, calibrates=False)
    return only_named(bundle), f"{note}, and measured again."
