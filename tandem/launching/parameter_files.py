"""ROS parameter files as people save them. ROS's own reader refuses a tab, and passes over a misspelt node."""

import difflib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import yaml

from tandem.core.errors import InputError
from tandem.core.text_files import read_text

Sections = Mapping[str, Mapping[str, object]]  # parameters by the pattern of their nodes' full names

# PyYAML raises all of these, for a bad tag or for deep nesting.
YAML_FAULTS = (ValueError, LookupError, AttributeError, OverflowError, RecursionError, yaml.YAMLError)

_PARAMETERS = "ros__parameters"
_MAX_BYTES = 2**20
_MAX_ENTRIES = 20_000
_MISSPELT = 0.85  # difflib's ratio


def read_parameter_file(path: Path) -> Sections:
    """The sections that set anything; InputError if it is no parameter file."""
    text = read_text(path, "parameter file", _MAX_BYTES, "replace")
    sections: dict[str, dict[str, object]] = {}
    try:
        loader = yaml.SafeLoader(text.replace("\N{NO-BREAK SPACE}", " ").expandtabs(4))
        for count, (keys, node) in enumerate(_leaves(loader, loader.get_single_node(), ())):
            if count > _MAX_ENTRIES:
                raise ValueError(f"it has more than {_MAX_ENTRIES} entries")
            if (value := node and loader.construct_document(node)) is not None:
                pattern, name = _place(keys)
                sections.setdefault(pattern, {})[name] = value
        as_ros_reads_it(sections).encode()  # an escape may have made half a character
    except YAML_FAULTS as error:
        fault = error
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            fault = ValueError(f"line {error.problem_mark.line + 1}: {error.problem}")
        raise InputError(f"{path} is not a ROS parameter file: {fault}. See Tandem's config/vehicle.yaml.") from error
    return sections


def as_ros_reads_it(sections: Sections) -> str:
    """The text of a file with those sections."""
    content = {pattern: {_PARAMETERS: values} for pattern, values in sections.items()}
    return json.dumps(content, ensure_ascii=False, default=str, indent=1) if content else ""


def values_for(node: str, sections: Sections) -> dict[str, object]:
    """What the sections give the node of that full name."""
    return {key: value for pattern, each in sections.items() if _matches(pattern, node) for key, value in each.items()}


def reject_misnamed(path: Path, node: str, parameters: Collection[str], known_nodes: Collection[str]) -> None:
    """InputError if a section seems meant for the node of that full name, and misses it. Other nodes' may stay."""
    own = node.rpartition("/")[2]
    for pattern, values in read_parameter_file(path).items():
        if _matches(pattern, node):
            continue
        namespace, _, name = pattern.rpartition("/")
        if name == own and not namespace:
            raise InputError(f"{path} names {name} with no namespace, which misses {node}. Did you mean /**/{own}?")
        is_alike = difflib.get_close_matches(name, [own], cutoff=_MISSPELT) or all(key in parameters for key in values)
        if is_alike and name not in (*known_nodes, "*", "**"):
            raise InputError(f"{path} names a node {name!r}, and Tandem has none. Did you mean {own}?")


def _leaves(
    loader: yaml.SafeLoader, node: yaml.Node | None, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], yaml.Node | None]]:
    """Walks the nodes, since a dict would lose the first of two sections with one name."""
    if isinstance(node, yaml.MappingNode):
        yield keys, None  # so that it is counted
        loader.flatten_mapping(node)
        for key, child in node.value:
            yield from _leaves(loader, child, (*keys, str(key.value)))
        return
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            if not isinstance(item, yaml.ScalarNode):
                raise ValueError(f"the list {'.'.join(keys[-1:])} holds more than plain values")
            yield keys, None
    yield keys, node


def _place(keys: tuple[str, ...]) -> tuple[str, str]:
    """The nodes' pattern and the parameter's name."""
    if _PARAMETERS not in keys[1:-1]:
        for key in difflib.get_close_matches(_PARAMETERS, set(keys) - {_PARAMETERS}, n=1):
            raise ValueError(f"it has {key!r} where {_PARAMETERS} belongs")
        raise ValueError(f"{keys[-1] if keys else 'its content'} is not under a node's name and then {_PARAMETERS}")
    split = keys.index(_PARAMETERS, 1)
    return "/" + "/".join(key.strip("/") for key in keys[:split]), ".".join(keys[split + 1 :])


def _matches(pattern: str, node: str) -> bool:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    return bool(re.fullmatch("".join(wildcards.get(key, f"/{re.escape(key)}") for key in pattern.split("/")[1:]), node))
