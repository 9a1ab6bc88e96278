"""`tandem info`."""

from pathlib import Path
from typing import Annotated

import typer

import tandem
from tandem.cli.arguments import JsonOption


def info(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A folder that `tandem train` or `import` made.")],
    json_file: JsonOption = None,
    measure_vehicle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write this machine's times, for `tandem replay --vehicle FILE`."),
    ] = None,
    measure_edge: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write this machine's times, for `tandem replay --edge FILE`.")
    ] = None,
) -> None:
    """Check BUNDLE, and show its classes and each strategy's accuracy, bytes and time."""
    from tandem.replay.devices import Side, measure
    from tandem.reports.output import check_output, write_json
    from tandem.reports.text import describe_bundle

    for output in filter(None, (json_file, measure_vehicle, measure_edge)):
        check_output(output, bundle)
    model = tandem.load(bundle)
    typer.echo(describe_bundle(model.bundle, model.default_strategy.name))
    if json_file:
        strategies = []
        for each in model.manifest.strategies:
            measured = model.bundle.profile.strategies[each.name]
            ap50 = measured.accuracy if model.bundle.profile.has_accuracy else None
            figures = {"bytes": measured.bytes, "ap50": ap50, "vehicle_ms": measured.vehicle_ms}
            strategies.append({"name": each.name, "kind": each.kind, **figures})
        write_json(json_file, {"id": model.bundle.id, "classes": model.manifest.task.classes, "strategies": strategies})
    files: dict[Side, Path | None] = {"vehicle": measure_vehicle, "edge": measure_edge}
    for side, file in files.items():
        if file:
            times = measure(side, model.bundle)
            write_json(file, times.model_dump())
            typer.echo(f"\nWrote the {side}'s times on this machine ({times.device}) to {file}.")
