"""`tandem track`."""

from pathlib import Path
from typing import Annotated

import typer

from tandem.cli.options import with_options
from tandem.core.errors import InputError
from tandem.tracking.settings import SortSettings


@with_options
def track(
    detections: Annotated[
        Path, typer.Argument(metavar="DETECTIONS", help="MOTChallenge text, or a list that `tandem detect` wrote.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The tracks, as MOTChallenge text.")],
    settings: SortSettings,
    min_score: Annotated[
        float | None, typer.Option(help="Leave out boxes below this. By default none of a text, and 0.5 of a list.")
    ] = None,
    clip: Annotated[
        bool | None,
        typer.Option(help="Keep boxes inside the picture. By default only a list's: MOTChallenge's may hang over."),
    ] = None,
) -> None:
    """Link the boxes in DETECTIONS into tracks, with SORT."""
    from tandem.reports.output import check_output, staged
    from tandem.tracking.files import TEXT_CLASSES, every_frame, read_boxes, write_tracks
    from tandem.tracking.sort import Sort

    check_output(out, detections)
    frames = read_boxes(detections.expanduser(), min_score)
    sort = Sort(settings, any(each.classes != TEXT_CLASSES for each in frames.values()) if clip is None else clip)
    if min_score is not None and frames and not any(map(len, frames.values())):
        raise InputError(f"No box in {detections} scores {min_score} or more. Lower --min-score.")
    turns = every_frame(frames, max(settings.max_age + 1, settings.min_hits))
    with staged(out) as scratch, scratch.open("w", encoding="utf-8") as file:
        count = write_tracks(file, ((number, sort.update(found)) for number, found in turns))
    typer.echo(f"Wrote {out}: {count:,} tracks, from {sum(map(len, frames.values())):,} boxes.", err=True)
