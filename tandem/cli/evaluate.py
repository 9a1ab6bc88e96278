"""`tandem eval`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

import tandem
from tandem.cli.arguments import (
    BundleOption,
    Input,
    JsonOption,
    LabelsOption,
    Threads,
    TopicOption,
    TruthTopicOption,
    named_inputs,
)
from tandem.core.errors import InputError

if TYPE_CHECKING:
    from tandem.reports.evaluation import Evaluation

_ORACLE_FRAMES = 100
_TOO_LOW = 3  # 1 is bad input, and 2 a bad command line


def evaluate(
    spec: Input,
    bundle: BundleOption,
    labels: LabelsOption = None,
    topic: TopicOption = "",
    truth_topic: TruthTopicOption = "",
    min_ap50: Annotated[
        float | None,
        typer.Option(help=f"End with status {_TOO_LOW} if the default strategy, or any --strategy, scores less."),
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
    from tandem.reports.truth import given_labels, truth_for
    from tandem.sources.inputs import open_source
    from tandem.sources.prefetch import prefetched

    if not 0 <= start < end <= 1:
        raise InputError(f"--start is {start} and --end is {end}. Give rising shares from 0 to 1, such as 0.75 and 1.")
    if min_ap50 is not None and not 0 <= min_ap50 <= 1:
        raise InputError(f"--min-ap50 is {min_ap50}. Give a number from 0 to 1, such as 0.45.")
    [spec] = named_inputs([spec], topic)
    if json_file:
        check_output(json_file, spec, bundle, labels)
    source = open_source(spec)
    if (count := source.count()) is None:
        raise InputError(f"{source.name} is a live camera, which has no end to score up to. Record a video first.")
    model = tandem.load(bundle, threads)
    if (kind := model.manifest.task.kind) != "detect":  # before an oracle is loaded for it
        raise InputError(f"The task of the bundle {bundle} is to {kind}. AP50 needs one that detects.")
    strategies = [model.manifest.strategy(name) for name in strategy or ()]
    given = given_labels(source, labels, truth_topic)
    covered = given.indices(source) if given else range(count)
    indices = evaluation.choose_indices(covered, count, start, end, max_frames or (None if given else _ORACLE_FRAMES))
    if not indices:
        raise InputError(f"{source.name} has no labelled frame from {start} to {end}. Widen --start and --end.")
    truth_of, truth = truth_for(source, given, model.manifest)

    frames = with_progress(prefetched(source.frames(indices)), len(indices), "Scoring")
    result = evaluation.evaluate(model, ((frame.image, truth_of(frame)) for frame in frames), strategies)
    typer.echo(describe_evaluation(result, f"{source.name} (frames {indices[0]} to {indices[-1]})", truth))
    if json_file:
        context = {"bundle": model.bundle.id, "input": source.name, "truth": truth}
        write_json(json_file, {**context, **dataclasses.asdict(result)})
    if min_ap50 is not None:
        _require(result, [each.name for each in strategies or [model.default_strategy]], min_ap50)


def _require(result: Evaluation, names: list[str], min_ap50: float) -> None:
    judged = [each for each in result.strategies if each.name in names]
    failed = [each for each in judged if each.ap50 < min_ap50]
    scores = ", ".join(f"{each.name} has {each.ap50:.4f}" for each in failed or judged)
    typer.echo(f"\n{'Failed' if failed else 'Passed'}: --min-ap50 is {min_ap50:g}, and {scores}.", err=bool(failed))
    if failed:
        raise typer.Exit(_TOO_LOW)
