"""A progress bar for a stream of frames."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

_T = TypeVar("_T")


def with_progress(items: Iterable[_T], total: int | None, description: str) -> Iterable[_T]:
    """The items, with a bar on standard error while they last, if that is a terminal."""
    console = Console(stderr=True)
    return track(items, description, total, console=console, transient=True, disable=not console.is_terminal)
