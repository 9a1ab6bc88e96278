"""`tandem train`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from tandem.cli.arguments import TOPIC_HELP, named_inputs
from tandem.cli.imports import heavy_imports
from tandem.cli.options import with_options
from tandem.reports.progress_lines import ProgressLines
from tandem.training.settings import TrainSettings


class _Options(TrainSettings):
    topic: str = Field(default="", description=TOPIC_HELP)


@with_options
def train(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Videos, folders of images, bags or BAG:TOPIC.")
    ],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    settings: _Options,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Labels to use and not the oracle's; once for each input.")
    ] = None,
    onto: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="Keep this bundle's model, and only add the --large-tail.")
    ] = None,
) -> None:
    """Train a bundle from drives, with no labels. Run it again to resume after an interruption."""
    started_s, show = time.monotonic(), ProgressLines()
    with heavy_imports():
        from tandem.training import pipeline

    run = partial(pipeline.train_onto, onto) if onto else pipeline.train
    run(named_inputs(inputs, settings.topic), out.expanduser(), settings, labels or [], started_s, show)
