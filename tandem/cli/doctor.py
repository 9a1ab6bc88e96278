"""`tandem doctor`."""

import logging
from typing import Annotated

import typer

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}
_Same = Annotated[str, typer.Option(help="The same as that launch argument.", show_default=False)]


def doctor(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARG:=VALUE]...", show_default=False)] = None,
    bundle: _Same = "",
    camera: _Same = "",
    image_topic: _Same = "",
    edge: _Same = "",
    credentials: _Same = "",
    store: _Same = "",
    build: Annotated[
        bool, typer.Option("--build", help="Build TensorRT's missing engines, and wait for them.")
    ] = False,
    timeout_s: Annotated[int, typer.Option(min=1, max=600, help="How long the topic, edge and store may take.")] = 5,
) -> None:
    """Check a vehicle's camera, runtime, bundle, certificates, edge and store, and say how to mend each fault.

    It takes the arguments of vehicle.launch.yaml, and contacts only what they name.
    """
    from tandem.doctor.examining import examine
    from tandem.launching.description import parse_arguments

    logging.getLogger("tandem.runtime").setLevel(logging.ERROR)  # the runtime's finding says the same
    options = {"bundle": bundle, "camera": camera, "image_topic": image_topic}
    options |= {"edge": edge, "credentials": credentials, "store": store}
    named = {name: value for name, value in options.items() if value} | parse_arguments(arguments or [])
    has_fault = False
    for subject, finding in examine(named, timeout_s, build):
        level = typer.style(f"{finding.level:8}", fg=_COLOURS.get(finding.level))
        typer.echo(f"{level} {subject:13} {finding.text}")
        has_fault |= finding.level == "fault"
    raise typer.Exit(has_fault)
