"""Whether the bundle that the vehicle would start with runs on this machine, and on what."""

from functools import partial
from pathlib import Path

from tandem.bundle.folder import Bundle, read_part
from tandem.core.errors import InputError
from tandem.doctor.finding import Finding
from tandem.policy.ladder import Ladder, nearest_ladder
from tandem.policy.requirements import Requirements
from tandem.runtime.engine import Engine
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps
from tandem.updates import known_frame
from tandem.updates.parts import assemble
from tandem.updates.state import Shelf, State, Use
from tandem.vehicle.settings import VehicleSettings

PICTURE = partial(known_frame.picture, "doctor", 640, 360)


def check_bundle(settings: VehicleSettings, wanted: Requirements, engine: Engine) -> tuple[Finding, Model | None]:
    """Runs just the graphs that the vehicle would, and times its quickest exit. TandemError if the bundle is bad."""
    given = Bundle.open(settings.bundle) if settings.bundle else None
    release = _release(settings) if settings.store and settings.credentials else None
    if (bundle := release or given) is None:
        if settings.edge:
            return Finding("warning", "There is none yet, so only the edge can answer. Name one with bundle:=."), None
        return Finding("skipped", "name bundle:= to check it; with no bundle and no edge, a vehicle is blind"), None
    model = Model(bundle, engine=engine)
    described = bundle.manifest, bundle.profile, wanted, bool(settings.edge)
    ladder, unmet = nearest_ladder(*described) if release else (Ladder(*described), "")
    step_ms = measure_steps(model, ladder.rungs, model.task.example(PICTURE()))
    quickest_ms = min(sum(step_ms[step] for step in bundle.manifest.vehicle_steps(each)) for each in ladder.rungs)
    text = f"{bundle.id}{', a release,' if release else ''} answers in {quickest_ms:.1f} ms at the quickest"
    if unmet:
        return Finding("warning", f"{text}. {unmet}"), model
    if quickest_ms > wanted.deadline_ms:
        remedy = "Raise deadline_ms or threads, or use a smaller model."
        return Finding("warning", f"{text}, which is late. {remedy}"), model
    return Finding("ok", text), model


def check_runtime(engine: Engine) -> Finding:
    """What runs the graphs that have been run."""
    status = engine.status()
    if status.fault:
        return Finding("fault", status.fault)
    if status.unbuilt:
        remedy = "The vehicle builds the others while the CPU answers; `tandem doctor --build` builds them now."
        return Finding("warning", f"{status.summary}. {remedy}")
    return Finding("ok", status.summary)


def _release(settings: VehicleSettings) -> Bundle | None:
    """The installed release that the vehicle would try first. Nothing is written, since it may be running."""
    try:
        state = State(Path(settings.credentials), Path(settings.state_folder))
    except InputError:  # the certificates' check says so
        return None
    candidates = state.read(Shelf).to_start_with(state.read(Use), bool(settings.bundle))
    if (held := next(filter(state.is_whole, candidates), None)) is None:
        return None
    parts = set(held.parts) - {held.choice.index}
    return assemble(held.choice, lambda *_: parts, lambda name, _: read_part(state.folder, name))[0]
