"""`tandem fleet`."""

from pathlib import Path
from typing import Annotated

import typer

fleet = typer.Typer(help="Make the certificates of a fleet.", no_args_is_help=True, rich_markup_mode=None)


@fleet.command()
def init(folder: Annotated[Path, typer.Argument(help="A new or empty folder for the fleet's keys.")]) -> None:
    """Make a fleet's certificate authority, and its edge server's credentials."""
    from tandem.link import fleet as authority

    edge = authority.init(folder)
    typer.echo(f"Made a fleet in {folder}. Keep it private: its key can enrol vehicles.")
    typer.echo(f"Copy {edge} to the edge server, and give it as credentials.")


@fleet.command()
def enrol(
    folder: Annotated[Path, typer.Argument(help="The folder that `tandem fleet init` made.")],
    name: Annotated[str, typer.Argument(help="The vehicle's name: letters, digits, dots, hyphens and underscores.")],
) -> None:
    """Make one vehicle's credentials."""
    from tandem.link import fleet as authority

    typer.echo(f"Enrolled {name}. Copy {authority.enrol(folder, name)} to that vehicle, and give it as credentials.")
