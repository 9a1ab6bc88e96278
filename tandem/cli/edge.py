"""`tandem edge`."""

import signal
import threading

import typer

from tandem.cli.options import with_options
from tandem.edge.settings import EdgeSettings


@with_options
def edge(settings: EdgeSettings) -> None:
    """Finish vehicles' requests, until interrupted."""
    from tandem.edge.server import EdgeServer

    server = EdgeServer(settings)
    server.start()
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    said = ""
    try:
        while not interrupted.is_set():
            if (serving := server.describe()) != said:
                typer.echo(said := serving)
            interrupted.wait(0.5)  # a signal that lands on another thread doesn't end a wait
    finally:
        server.stop()
    stats = server.stats()
    typer.echo(f"Answered {stats.answered}, skipped {stats.skipped}, refused {stats.refused}.")
