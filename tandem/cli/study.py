"""`tandem study`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from tandem.cli.arguments import JsonOption
from tandem.cli.imports import heavy_imports
from tandem.cli.options import with_options
from tandem.core.errors import InputError
from tandem.reports.progress_lines import ProgressLines
from tandem.studies.fleet.settings import FleetStudySettings
from tandem.studies.lane.study_settings import LaneStudySettings
from tandem.studies.settings import NetworkSettings

study = typer.Typer(help="Reproduce the papers that Tandem builds on.", no_args_is_help=True, rich_markup_mode=None)

Report = Annotated[Path, typer.Option(metavar="FILE.html", help="Where the report goes.")]
Charts = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also write each chart as an SVG file.")]
Selectors = Annotated[
    list[str] | None, typer.Option(metavar="module:Class", help="Add rows for your own selector. Repeatable.")
]


@study.command()
@with_options
def fleet(
    json_file: JsonOption = None,
    report: Report = Path("fleet-study.html"),
    charts: Charts = None,
    selector: Selectors = None,
    profiles: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            help="A bundle in place of the shipped detector, or what `tandem study networks` wrote. Repeatable.",
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--folder",
            metavar="FOLDER",
            help="Keep trainings and scores here, for other runs too. By default they are cached until the run ends.",
        ),
    ] = None,
    *,
    settings: FleetStudySettings,
) -> None:
    """Compare selectors for a fleet that shares a cell and an edge. A run that was stopped resumes."""
    show, places = ProgressLines(), [each.expanduser() for each in profiles or ()]
    json_file, charts, folder = (each and each.expanduser() for each in (json_file, charts, folder))
    report = report.expanduser()
    _check_outputs(report, json_file, charts, folder and folder / "result.job", places)
    _check_selectors(selector or ())

    from tandem.studies.display import write_results
    from tandem.studies.fleet.report import describe_study, report_page, to_json
    from tandem.studies.fleet.study import run_study
    from tandem.studies.fleet.subjects import open_subjects

    with run_study(settings, open_subjects(places), selector or (), folder, show) as done:
        typer.echo(describe_study(done))
        write_results(report_page(done), to_json(done), report, json_file, charts)
    typer.echo(f"\nThe report is {report}.")


@study.command()
@with_options
def networks(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The folder that holds CIFAR-10.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where each network's profiles and bundle go.")],
    settings: NetworkSettings,
) -> None:
    """Train VGG-16 and AlexNet with early exits and autoencoders, and measure every strategy."""
    show, out = ProgressLines(), out.expanduser()
    with heavy_imports():
        from tandem.bundle.folder import check_destination
        from tandem.models.classifiers import LAYOUTS
        from tandem.reports.output import check_output
        from tandem.studies.cifar import read_cifar
        from tandem.studies.networks import by_the_clock, destinations, measure, save, train
        from tandem.studies.summary import describe_network

    names = list(LAYOUTS) if settings.network == "both" else [settings.network]
    for profiles, bundle in (destinations(out, name) for name in names):
        check_output(profiles)
        check_destination(bundle)
    show("Reading the pictures", "")
    cifar = read_cifar(data.expanduser(), settings.images, settings.download)
    for name in names:
        show(f"Starting {name}", "")
        trained = train(LAYOUTS[name], cifar, by_the_clock(settings.minutes), settings.seed, show)
        made, network = measure(trained, cifar, show)
        typer.echo(describe_network(network))
        save(made, network, out, name)
        show("Wrote {} and {}".format(*destinations(out, name)), "")


@study.command()
@with_options
def lane(
    json_file: JsonOption = None,
    report: Report = Path("lane-study.html"),
    charts: Charts = None,
    selector: Selectors = None,
    profiles: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="What --retrain wrote, in place of the shipped profiles.")
    ] = None,
    retrain: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="First train, drive and measure everything anew, and keep it here."),
    ] = None,
    *,
    settings: LaneStudySettings,
) -> None:
    """Compare the splits of a lane-changing policy, fixed and dynamic, with the vehicle and the edge alone."""
    json_file, charts, profiles, retrain = (one and one.expanduser() for one in (json_file, charts, profiles, retrain))
    report = report.expanduser()
    if profiles and retrain:
        raise InputError("--profiles reads what --retrain wrote. Give one of them.")
    if not retrain and (idle := settings.for_retraining):
        raise InputError(f"{idle[0]} is for retraining. Add --retrain FOLDER, or leave it out.")
    from tandem.studies.display import write_results
    from tandem.studies.lane import delays, measured_policy
    from tandem.studies.lane.report import describe_study, report_page, to_json
    from tandem.studies.lane.study import run_lane_study
    from tandem.studies.measured import SHIPPED

    show, folder = ProgressLines(), retrain or profiles or SHIPPED
    records = [folder / each.RECORD for each in (delays, measured_policy)]
    _check_outputs(report, json_file, charts, retrain and records[0], [] if retrain else records)
    _check_selectors(selector or ())
    if retrain:
        from tandem.models.lane_policy import greedy
        from tandem.studies.lane import retraining

        model, _ = retraining.retrain(folder, settings, show)
        delays.drive_closed_loop(greedy(model), settings.test_episodes, show).save(folder)
    policy, loop = measured_policy.MeasuredPolicy.open(folder), delays.ClosedLoop.open(folder)
    done = run_lane_study(settings, policy, loop, selector or (), show)
    typer.echo(describe_study(done))
    write_results(report_page(done), to_json(done), report, json_file, charts)
    typer.echo(f"\nThe report is {report}.")


@study.command()
def splits(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="Any bundle that has splits.")],
    keep: Annotated[float, typer.Option(help="The share of the unsplit accuracy that a split must keep.")] = 0.98,
    cell: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A setting of the simulated cell, such as vehicles=10. Repeatable."),
    ] = None,
    json_file: JsonOption = None,
) -> None:
    """Find the thinnest compression that keeps the accuracy at each split, and the split with the lowest latency."""
    from tandem.bundle.folder import Bundle
    from tandem.cell.workload import Workload
    from tandem.reports.output import check_output, write_json
    from tandem.studies.bundle_splits import cell_with, describe_searches, search_tails, to_json

    if json_file:
        check_output(json_file, bundle)
    settings, opened = cell_with(cell or ()), Bundle.open(bundle.expanduser(), vehicle_only=True)
    searches = search_tails(workload := Workload(opened.manifest, opened.profile), settings, keep)
    typer.echo(describe_searches(searches, workload, keep))
    if json_file:
        write_json(json_file, to_json(searches, settings, keep))


def _check_outputs(
    report: Path, json_file: Path | None, charts: Path | None, kept: Path | None, inputs: Sequence[Path]
) -> None:
    from tandem.reports.output import check_output, check_report_and_json

    check_report_and_json(report, json_file, *inputs)
    for path in filter(None, (charts and charts / "chart.svg", kept)):
        check_output(path, *inputs)


def _check_selectors(names: Sequence[str]) -> None:
    from tandem.policy.own import look_in_working_folder, own_class

    if names:
        look_in_working_folder()
    for name in names:
        if ":" not in name:
            raise InputError(f"--selector is {name!r}. Name your own as module:Class; Tandem's have rows already.")
        own_class(name)
