"""The `$(name argument ...)` expressions of a launch file."""

import os
import re
from collections.abc import Mapping

from tandem.launching.prefixes import package_share

_TOKEN = re.compile(r"(\$\(|\)| )")


def substitute(template: object, variables: Mapping[str, str]) -> str:
    """The text with its substitutions made; ValueError for any beyond `var`, `env` and `find-pkg-share`.

    What a substitution gives is never read again, so an argument's value stays text, whatever it holds.
    """
    if not isinstance(template, str):
        raise ValueError(f"{template!r} must be text, so put it in quotes")
    if "\\" in template:
        raise ValueError(f"{template!r} has a backslash")
    levels = [[""]]  # the text so far, then the words of each substitution that is open
    for token in _TOKEN.split(template):
        is_inside = len(levels) > 1
        if token == "$(":
            levels.append([""])
        elif is_inside and token == " ":
            levels[-1].append("")
        elif is_inside and token == ")":
            value = _perform(levels.pop(), variables)
            levels[-1][-1] += value
        elif is_inside and set(token) & set("'\"("):
            raise ValueError(f"{template!r} has a quote or a bracket inside a substitution")
        else:
            levels[-1][-1] += token
    if len(levels) > 1:
        raise ValueError(f"{template!r} lacks a closing bracket")
    return levels[0][0]


def _perform(words: list[str], variables: Mapping[str, str]) -> str:
    match words:
        case ["find-pkg-share", package]:
            return str(package_share(package))
        case ["var" | "env" as kind, name, *default] if len(default) <= 1:
            known = variables if kind == "var" else os.environ
            if name not in known and not default:
                raise ValueError(f"$({kind} {name}) is not set")
            return known[name] if name in known else default[0]
    raise ValueError(f"$({' '.join(words)}) is not one of the substitutions var, env and find-pkg-share")
