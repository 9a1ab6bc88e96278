"""The list of commands, and the one place where an error becomes a message."""

import io
import logging
import sys

import typer

from tandem.cli.cloud import cloud
from tandem.cli.demo import demo
from tandem.cli.detect import detect
from tandem.cli.doctor import doctor
from tandem.cli.edge import edge
from tandem.cli.evaluate import evaluate
from tandem.cli.export import export
from tandem.cli.fleet import fleet
from tandem.cli.import_model import import_model
from tandem.cli.info import info
from tandem.cli.launch import launch
from tandem.cli.replay import replay
from tandem.cli.study import study
from tandem.cli.track import track
from tandem.cli.train import train
from tandem.core.errors import TandemError, not_installed

app = typer.Typer(
    help="Detections for every frame on the vehicle, and better ones from the edge.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(train)
app.command("import")(import_model)
app.command()(detect)
app.command("eval")(evaluate)
app.command()(replay)
app.command()(info)
app.command()(track)
app.command()(launch)
app.command()(doctor)
app.command()(edge)
app.command()(cloud)
app.command()(export)
app.add_typer(fleet, name="fleet")
app.add_typer(study, name="study")


def main() -> None:
    """Runs the command line."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name needn't be Unicode
    try:
        app(prog_name="tandem")
    except (TandemError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {not_installed(error)}")
