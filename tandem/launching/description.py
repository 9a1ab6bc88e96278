"""Reads the subset of YAML launch files that `ros2 launch` runs alike on Humble and Jazzy, and refuses the rest."""

import difflib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tandem.core.errors import InputError
from tandem.core.text_files import read_text
from tandem.launching.parameter_files import YAML_FAULTS
from tandem.launching.prefixes import PACKAGE, node_environment, package_prefix, package_share
from tandem.launching.substitution import substitute

_SUFFIX = ".launch.yaml"
_MAX_BYTES = 2**20
_ACTIONS = {  # the keys that each must have, and those that it may have
    "arg": ("name", "default description choice"),
    "let": ("name value", ""),
    "node": ("pkg exec", "namespace output param remap env if unless respawn respawn_delay"),
}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class NodeProcess:
    """How to start one node."""

    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    respawn_delay_s: float | None = None  # None: it is not started again


def find_launch_file(name: str) -> Path:
    """One of Tandem's launch files, with or without its suffix, or else the file at that path."""
    if name.endswith(".yaml") and os.path.isfile(name):
        return Path(name)
    own = {path.name.removesuffix(_SUFFIX): path for path in (package_share(PACKAGE) / "launch").glob(f"*{_SUFFIX}")}
    if name.removesuffix(_SUFFIX) not in own:
        raise InputError(f"There is no launch file {name!r}. Give a path, or one of: {', '.join(sorted(own))}.")
    return own[name.removesuffix(_SUFFIX)]


def parse_arguments(words: Sequence[str]) -> dict[str, str]:
    """The values in `NAME:=VALUE` words."""
    arguments = {}
    for word in words:
        name, _, value = word.partition(":=")
        if not name or not value:
            raise InputError(f"The launch argument {word!r} is malformed. Write NAME:=VALUE, or leave it out.")
        arguments[name] = value
    return arguments


def read_launch_file(path: Path, arguments: Mapping[str, str], environment: Mapping[str, str]) -> list[NodeProcess]:
    """The nodes that a launch file starts with those arguments. Each inherits `environment`."""
    try:
        actions = _actions(yaml.safe_load(read_text(path, "launch file", _MAX_BYTES)))
        _reject_unknown(arguments, [str(body["name"]) for kind, body in actions if kind == "arg"], path)
        variables, nodes = dict(arguments), []
        for kind, body in actions:
            if kind == "let":
                variables[substitute(body["name"], variables)] = substitute(body["value"], variables)
            elif kind == "arg":
                variables[body["name"]] = _argument(body, variables, path)
            elif kind == "node" and _is_wanted(body, variables):
                nodes.append(_node(body, variables, environment))
    except (TypeError, *YAML_FAULTS) as error:
        fault = " ".join(str(error).split())
        raise InputError(f"`tandem launch` can't run {path}: {fault}. Mend that, or use `ros2 launch`.") from error
    return nodes


def _argument(argument: dict[str, Any], variables: Mapping[str, str], path: Path) -> str:
    name = argument["name"]
    if name not in variables and "default" not in argument:
        raise InputError(f"{path.name} needs {name}:=VALUE. {argument.get('description', '')}".strip())
    value = variables[name] if name in variables else substitute(argument["default"], variables)
    choices = [_keyed(each, "value")["value"] for each in argument.get("choice", [])]
    if choices and value not in choices:
        raise InputError(f"{path.name} has no {name} {value!r}. Choose one of: {', '.join(choices)}.")
    return value


def _reject_unknown(arguments: Mapping[str, str], declared: list[str], path: Path) -> None:
    for name in arguments:
        if name not in declared:
            close = difflib.get_close_matches(name, declared, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Its arguments are: {', '.join(declared)}."
            raise InputError(f"{path.name} has no argument {name!r}. {hint}")


def _actions(document: Any) -> list[tuple[str, dict[str, Any]]]:
    actions = []
    for entry in _keyed(document, "launch")["launch"]:
        if len(_keyed(entry, "", " ".join(_ACTIONS))) != 1:
            raise ValueError(f"{entry!r} must be one action")
        actions += [(kind, _keyed(body, *_ACTIONS[kind])) for kind, body in entry.items()]
    return actions


def _keyed(entity: Any, required: str, optional: str = "") -> dict[str, Any]:
    allowed = f"{required} {optional}".split()
    if not isinstance(entity, dict):
        raise ValueError(f"{entity!r} must be a mapping with keys among {', '.join(allowed)}")
    for key in entity.keys() - allowed:
        raise ValueError(f"{key!r} is not supported here, only {', '.join(allowed)}")
    for key in required.split() - entity.keys():
        raise ValueError(f"{entity!r} lacks {key!r}")
    return entity


def _truth(template: object, variables: Mapping[str, str]) -> bool:
    text = substitute(template, variables)
    if (truth := _TRUTH.get(text.strip().lower())) is None:
        raise ValueError(f"{template} is {text!r}, which is neither true nor false")
    return truth


def _is_wanted(node: dict[str, Any], variables: Mapping[str, str]) -> bool:
    if "if" in node and "unless" in node:
        raise ValueError("a node has both `if` and `unless`")
    return _truth(node.get("if", "true"), variables) and not _truth(node.get("unless", "false"), variables)


def _node(node: dict[str, Any], variables: Mapping[str, str], inherited: Mapping[str, str]) -> NodeProcess:
    def pairs(key: str, first: str, second: str) -> list[tuple[str, str]]:
        entries = [_keyed(each, f"{first} {second}") for each in node.get(key, [])]
        return [(substitute(each[first], variables), substitute(each[second], variables)) for each in entries]

    package, name = substitute(node["pkg"], variables), substitute(node["exec"], variables)
    prefix = package_prefix(package)
    if not os.path.isfile(program := prefix / "lib" / package / name):
        raise ValueError(f"the package {package} has no node {name!r}")
    if node.get("output") != "screen":
        raise ValueError(f"the node {name} lacks `output: screen`")
    if not isinstance(delay_s := node.get("respawn_delay", 0.0), float) or delay_s < 0:
        raise ValueError(f"respawn_delay is {delay_s!r}, and must be seconds with a decimal point")
    command = [str(program), "--ros-args"]
    if namespace := substitute(node.get("namespace", ""), variables):
        command += ["-r", f"__ns:=/{namespace.strip('/')}"]
    for parameter in node.get("param", []):
        command += _parameter(parameter, variables)
    for source, target in pairs("remap", "from", "to"):
        command += ["-r", f"{source}:={target}"]
    environment = node_environment(prefix, inherited) | dict(pairs("env", "name", "value"))
    respawns = _truth(node.get("respawn", "false"), variables)
    return NodeProcess(name, command, environment, delay_s if respawns else None)


def _parameter(parameter: Any, variables: Mapping[str, str]) -> list[str]:
    if "from" in parameter:
        path = substitute(_keyed(parameter, "from")["from"], variables)
        if not os.path.isfile(path):
            raise InputError(f"The parameter file {path} does not exist. Check its path.")
        return ["--params-file", path]
    name = substitute(_keyed(parameter, "name value", "type")["name"], variables)
    value, kind = parameter["value"], parameter.get("type")
    if kind not in (None, "str"):
        raise ValueError(f"the parameter {name} has a type other than str")
    if isinstance(value, str) or kind:
        value = substitute(value, variables)
        # As in `ros2 launch`, only what a substitution gives is read as YAML.
        if value and not kind and "$(" in parameter["value"]:
            value = yaml.safe_load(value)
    if not isinstance(value, bool | int | float | str):
        raise ValueError(f"the parameter {name} is {value!r}, and must be a truth value, a number or text")
    return ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
