"""Errors that a user can mend. Each message names the input, the fault and what to do."""

from pydantic import ValidationError


class TandemError(Exception):
    """Shown to users as one message, with no traceback."""


class InputError(TandemError):
    """A video, image, label file or setting can't be used."""


class BundleError(TandemError):
    """A bundle is missing, damaged or of an unknown format."""


class PayloadError(TandemError):
    """Bytes from the other end of the link are malformed."""


class KeyWanted(PayloadError):  # noqa: N818 (it is named for the reply that it causes)
    """A sound payload refers to a frame that its decoder lacks. Catch it before PayloadError."""


def not_installed(error: ModuleNotFoundError, extra: str = "all") -> InputError:
    """What to tell a user whose install lacks a library of that extra."""
    return InputError(f"This needs {error.name}. Run `pip install '.[{extra}]'` in Tandem's source folder.")


def first_fault(error: ValidationError) -> str:
    """One line that says where validation first failed, and why."""
    fault = error.errors()[0]
    place = ".".join(str(key) for key in fault["loc"])
    reason = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {reason}" if place else reason
