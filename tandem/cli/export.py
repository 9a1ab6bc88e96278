"""`tandem export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    store: Annotated[str, typer.Argument(metavar="STORE", help="The store that `tandem cloud` works on.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder.")],
    vehicles: Annotated[
        list[str] | None, typer.Option("--vehicle", metavar="NAME", help="Only this vehicle. Repeat it, or use commas.")
    ] = None,
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="Such as '2027-03-01 14:00Z' or '2h ago'.")] = "",
    end: Annotated[str, typer.Option("--to", metavar="TIME", help="Included: a date means all of that day.")] = "",
    zone: Annotated[str, typer.Option(help="Of times that name none: UTC, local, +02:00, Europe/Berlin.")] = "",
    classes: Annotated[str, typer.Option(help="The oracle's, separated by commas. By default the road users.")] = "",
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Leave out the oracle's boxes below this.")] = 0.8,
) -> None:
    """Write the loop's model-labelled samples as a COCO data set, for people to correct."""
    from tandem.cli.fleet_folder import split_names
    from tandem.cli.times import span_ms
    from tandem.cloud import export as coco
    from tandem.storage.opening import open_store

    wanted = [name.strip() for name in classes.split(",") if name.strip()]
    span = span_ms(start, end, zone)
    sets = coco.export(open_store(store), out, wanted, min_score, split_names(vehicles), span)
    for folder, content in sets.items():
        typer.echo(
            f"Wrote {folder}: {len(content.images):,} images with {len(content.annotations):,} model-labelled boxes."
        )
    if out.expanduser().resolve() / coco.HELD_OUT in sets:
        typer.echo(
            f"The gate judges on the frames in {coco.HELD_OUT}. Correct them for --human, and never train on them."
        )
    typer.echo("These pictures show people, and `tandem fleet forget` doesn't reach them here.")
