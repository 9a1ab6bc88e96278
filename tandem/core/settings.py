"""The base of every group of settings. Options, ROS parameters and the reference come from these."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from tandem.core.errors import InputError, first_fault

_S = TypeVar("_S", bound="Settings")


class Settings(BaseModel):
    """Each field is a bool, int, float or str, with its default, bounds and description."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls: type[_S], values: Mapping[str, object]) -> _S:
        """The settings with those values; InputError names the first that is unknown or out of bounds."""
        for name in values.keys() - cls.model_fields.keys():
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(cls.model_fields)}."
            raise InputError(f"There is no setting {name!r}. {hint}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"Bad setting {first_fault(error)}.") from error
