"""`tandem cloud`."""

from contextlib import suppress

import typer

from tandem.cli.options import with_options
from tandem.cloud.settings import CloudSettings


@with_options
def cloud(settings: CloudSettings) -> None:
    """Label the fleet's uploads, retrain, and publish the bundles that pass, until interrupted."""
    from tandem.cloud.loop import Loop
    from tandem.launching.processes import signals_interrupt

    with suppress(KeyboardInterrupt), signals_interrupt():
        Loop(settings, typer.echo).run()
