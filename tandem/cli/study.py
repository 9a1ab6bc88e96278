"""`tandem study`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tandem.cli.arguments import JsonOption
from tandem.cli.options import with_options
from tandem.core.errors import InputError
from tandem.reports.progress_lines import ProgressLines
from tandem.studies.fleet.settings import FleetStudySettings
from tandem.studies.settings import NetworkSettings

study = typer.Typer(help="Reproduce the papers that Tandem builds on.", no_args_is_help=True, rich_markup_mode=None)


@study.command()
@with_options
def fleet(
    json_file: JsonOption = None,
    report: Annotated[Path, typer.Option(metavar="FILE.html", help="Where the report goes.")] = Path(
        "fleet-study.html"
    ),
    charts: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also write each chart as an SVG file.")] = None,
    selector: Annotated[
        list[str] | None, typer.Option(metavar="module:Class", help="Add rows for your own selector. Repeatable.")
    ] = None,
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
    from tandem.policy.own import own_class
    from tandem.reports.output import check_output, write_json

    show, places = ProgressLines(), [each.expanduser() for each in profiles or ()]
    report, json_file, charts, folder = (each and each.expanduser() for each in (report, json_file, charts, folder))
    assert report
    for path in filter(None, (report, json_file, charts and charts / "chart.svg", folder and folder / "result.job")):
        check_output(path, *places)
    if json_file and report.resolve() == json_file.resolve():
        raise InputError(f"--report and --json are both {report}. Name two files.")
    if selector:
        sys.path.append(str(Path.cwd()))  # last, so that no file there hides an installed module
    for name in selector or ():
        if ":" not in name:
            raise InputError(f"--selector is {name!r}. Name your own as module:Class; Tandem's have rows already.")
        own_class(name)

    from tandem.reports.page import write_page
    from tandem.studies.display import write_charts
    from tandem.studies.fleet.report import describe_study, report_page, to_json
    from tandem.studies.fleet.study import run_study
    from tandem.studies.fleet.subjects import open_subjects

    with run_study(settings, open_subjects(places), selector or (), folder, show) as done:
        typer.echo(describe_study(done))
        if json_file:
            write_json(json_file, to_json(done))
        write_page(report, page := report_page(done))
        if charts:
            write_charts(charts, page)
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
