"""`tandem eval`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tandem
from tandem.cli.arguments import BundleOption, Input, JsonOption, Threads
from tandem.core.errors import InputError

if TYPE_CHECKING:
    from tandem.bundle.manifest import Manifest
    from tandem.core.frame import Frame
    from tandem.scoring.truth import Truth

_ORACLE_FRAMES = 100


def evaluate(
    spec: Input,
    bundle: BundleOption,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A COCO data set or a `tandem detect` list. By default the oracle labels."),
    ] = None,
    strategy: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Score only this one; may be repeated. By default all.")
    ] = None,
    start: Annotated[float, typer.Option(help="Where the scored stretch starts, as a share of INPUT.")] = 0.0,
    end: Annotated[float, typer.Option(help="Where it ends.")] = 1.0,
    max_frames: Annotated[
        int | None,
        typer.Option(min=1, help=f"Score this many, evenly spaced. By default all, or {_ORACLE_FRAMES} by the oracle."),
    ] = None,
    json_file: JsonOption = None,
    threads: Threads = None,
) -> None:
    """Score each strategy on INPUT: AP50 by class, and bytes. Choose frames that the bundle wasn't trained on."""
    from tandem.cli.progress import with_progress
    from tandem.reports import evaluation
    from tandem.reports.output import check_output, write_json
    from tandem.reports.text import describe_evaluation
    from tandem.scoring.labels import read_labels
    from tandem.sources.inputs import open_source
    from tandem.sources.prefetch import prefetched

    if not 0 <= start < end <= 1:
        raise InputError(f"--start is {start} and --end is {end}. Give rising shares from 0 to 1, such as 0.75 and 1.")
    if json_file:
        check_output(json_file, spec, bundle, labels)
    source = open_source(spec)
    if (count := source.count()) is None:
        raise InputError(f"{source.name} is a live camera, which has no end to score up to. Record a video first.")
    model = tandem.load(bundle, threads)
    strategies = [model.manifest.strategy(name) for name in strategy or ()]
    given = read_labels(labels) if labels else None
    covered = given.indices(source) if given else range(count)
    indices = evaluation.choose_indices(covered, count, start, end, max_frames or (None if given else _ORACLE_FRAMES))
    if not indices:
        raise InputError(f"{source.name} has no labelled frame from {start} to {end}. Widen --start and --end.")
    truth_of, truth = (
        (lambda frame: given.truth(source, frame), given.description) if given else _oracle(model.manifest)
    )

    frames = with_progress(prefetched(source.frames(indices)), len(indices), "Scoring")
    result = evaluation.evaluate(model, ((frame.image, truth_of(frame)) for frame in frames), strategies)
    typer.echo(describe_evaluation(result, f"{source.name} (frames {indices[0]} to {indices[-1]})", truth))
    if json_file:
        context = {"bundle": model.bundle.id, "input": source.name, "truth": truth}
        write_json(json_file, {**context, **dataclasses.asdict(result)})


def _oracle(manifest: Manifest) -> tuple[Callable[[Frame], Truth], str]:
    """The truth by the oracle that taught the bundle, and its description."""
    from tandem.scoring.truth import truth_from_oracle
    from tandem.training.labelling import Labeller
    from tandem.training.settings import DEFAULT_ORACLE

    name = manifest.origin.get("oracle", DEFAULT_ORACLE)
    labeller = Labeller(name)

    def truth_of(frame: Frame) -> Truth:
        return truth_from_oracle(labeller.label(frame.image), (frame.image.shape[1], frame.image.shape[0]))

    return truth_of, f"model-labelled, by {name}"
