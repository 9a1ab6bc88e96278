"""The demo from start to end."""

from collections.abc import Callable
from pathlib import Path

from tandem.bundle.folder import Bundle
from tandem.core.errors import InputError
from tandem.demo.drive import drive
from tandem.demo.film import write_film
from tandem.demo.plan import TRAINED_SHARE, Plan
from tandem.demo.settings import DemoSettings
from tandem.demo.summary import describe, figures
from tandem.launching.prefixes import PACKAGE, package_prefix
from tandem.reports.output import check_output, write_json
from tandem.runtime.model import Model
from tandem.sources.inputs import open_source
from tandem.training.settings import TrainSettings


def run_demo(spec: str, settings: DemoSettings, json_path: Path | None, say: Callable[[str], None]) -> None:
    """Trains on the start of a drive, plays the rest through the nodes, and leaves a video and a summary."""
    source = open_source(spec)
    plan = Plan.of(source)
    package_prefix(PACKAGE)  # fails now, not after minutes of training
    out = Path(settings.out).expanduser()
    video, text = out / "demo.mp4", out / "summary.txt"
    documents = [out / "summary.json", *([json_path] if json_path else [])]
    for path in (video, text, *documents):
        check_output(path, spec, settings.bundle)
    if settings.bundle:
        folder = Path(settings.bundle).expanduser()
    else:
        folder = out / "bundle"
        say(f"Training on the first {TRAINED_SHARE:.0%} of {source.name}, for up to {settings.minutes:g} minutes.")
        _train(spec, folder, settings.minutes)
    bundle = Bundle.open(folder)
    if bundle.manifest.task.kind != "detect":
        raise InputError(f"The bundle {folder} is not a detector. Name one that `tandem train` made.")
    out.mkdir(parents=True, exist_ok=True)

    say("Starting the edge server and the vehicle's nodes, and playing the rest of the drive.")
    played = drive(plan, bundle, folder, out / "nodes.log")
    model = Model(bundle)
    write_film(video, source, plan, played, model)
    summary = describe(plan, played, model)
    text.write_text(f"{summary}\n", encoding="utf-8")
    for path in documents:
        write_json(path, figures(played, model))
    say(f"\n{summary}\n\nThe video is {video}, and this summary is beside it.")


def _train(spec: str, folder: Path, minutes: float) -> None:
    from tandem.training.pipeline import train

    train([spec], folder, TrainSettings.checked({"minutes": minutes, "use_first": TRAINED_SHARE}))
