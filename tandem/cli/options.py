"""Command-line options made from a group of settings."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from tandem.core.settings import Settings


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with its `settings` parameter replaced by one option for each field of that class."""
    parameters = dict(inspect.signature(command, eval_str=True).parameters)
    group: type[Settings] = parameters.pop("settings").annotation

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(settings=group.checked({name: values.pop(name) for name in group.model_fields}), **values)

    for name, field in group.model_fields.items():
        parameters[name] = inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if field.is_required() else field.default,
            annotation=Annotated[field.annotation, typer.Option(help=field.description)],
        )
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return run
