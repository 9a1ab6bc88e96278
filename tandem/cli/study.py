"""`tandem study`."""

from pathlib import Path
from typing import Annotated

import typer

from tandem.cli.options import with_options
from tandem.reports.progress_lines import ProgressLines
from tandem.studies.settings import NetworkSettings

study = typer.Typer(help="Reproduce the papers that Tandem builds on.", no_args_is_help=True, rich_markup_mode=None)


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
