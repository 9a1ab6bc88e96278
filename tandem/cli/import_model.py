"""`tandem import`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tandem.cli.arguments import TopicOption, named_inputs
from tandem.cli.options import with_options
from tandem.core.errors import InputError, not_installed
from tandem.importing.settings import ImportSettings
from tandem.training.settings import DEFAULT_ORACLE

if TYPE_CHECKING:
    from tandem.bundle.folder import Bundle

_FRAMES = 100


@with_options
def import_model(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A YOLO, DETR or torchvision detector.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    settings: ImportSettings,
    drive: Annotated[
        str | None,
        typer.Argument(metavar="[INPUT]", help="A drive on which to measure its accuracy and calibrate its scores."),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The drive's labels. By default the oracle labels it.")
    ] = None,
    oracle: Annotated[str, typer.Option(help="The model that labels the drive.")] = DEFAULT_ORACLE,
    topic: TopicOption = "",
) -> None:
    """Make a bundle of your own ONNX detector. It runs on the vehicle, and offloads pixels."""
    from tandem.bundle.folder import check_destination
    from tandem.reports.text import describe_bundle

    try:
        from tandem.importing.costs import with_costs
        from tandem.importing.wrapping import EXIT, wrapped
    except ModuleNotFoundError as error:
        raise not_installed(error, "import") from error

    if drive is None and (labels or topic or oracle != DEFAULT_ORACLE):
        raise InputError("There is no drive for --labels, --topic or --oracle to describe. Name one after the model.")
    if drive is not None:
        [drive] = named_inputs([drive], topic)
    model, out = model.expanduser(), out.expanduser()
    check_destination(out)
    bundle = (
        with_costs(wrapped(model, settings)) if drive is None else _measured(model, settings, drive, labels, oracle)
    )
    bundle.save(out)
    typer.echo(f"Saved {out}\n{describe_bundle(bundle, EXIT)}")


def _measured(model: Path, settings: ImportSettings, drive: str, labels: Path | None, oracle: str) -> Bundle:
    from tandem.cli.progress import with_progress
    from tandem.importing.wrapping import wrapped
    from tandem.reports.evaluation import choose_indices
    from tandem.scoring.labels import read_labels
    from tandem.sources.inputs import open_source
    from tandem.training.imported import on_drive

    source = open_source(drive)
    if (count := source.count()) is None:
        raise InputError(f"{source.name} is a live camera. Record a video of the route, and give that.")
    given = read_labels(labels) if labels else None
    indices = choose_indices(given.indices(source) if given else range(count), count, 0, 1, _FRAMES)
    height, width = next(source.frames()).image.shape[:2]
    bundle = wrapped(model, settings, (width, height))
    frames = with_progress(source.frames(indices), len(indices), "Labelling")
    if given:
        return on_drive(bundle, frames, lambda frame: given.truth(source, frame), given.description)
    from tandem.training.labelling import Labeller

    bundle = bundle.changed(origin={**bundle.manifest.origin, "oracle": oracle})
    return on_drive(bundle, frames, Labeller(oracle).truth, f"model-labelled by {Path(oracle).name}")
