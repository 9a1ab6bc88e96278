"""`tandem launch`."""

import contextlib
import os
from typing import Annotated

import typer


def launch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="vehicle, edge, or the path of a YAML launch file.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARG:=VALUE]...", show_default=False)] = None,
) -> None:
    """Start ROS 2 nodes from a launch file, where `ros2 launch` isn't installed."""
    from tandem.launching.description import find_launch_file, parse_arguments, read_launch_file
    from tandem.launching.processes import Launch, signals_interrupt

    nodes = read_launch_file(find_launch_file(name), parse_arguments(arguments or []), os.environ)
    with contextlib.suppress(KeyboardInterrupt), signals_interrupt(), Launch(nodes) as running:
        running.wait()
