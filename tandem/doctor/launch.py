"""The parameters that `vehicle.launch.yaml` would give its nodes."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from tandem.core.errors import InputError
from tandem.core.settings import Settings
from tandem.doctor.finding import Finding
from tandem.launching.description import NodeProcess, find_launch_file, read_launch_file
from tandem.launching.parameter_files import read_parameter_file, values_for

_S = TypeVar("_S", bound=Settings)
_NAMESPACE = "__ns:="


@dataclass(frozen=True)
class Launched:
    """The launch arguments, and the nodes that they start. Without the ROS package, only the arguments are known."""

    arguments: Mapping[str, str]
    nodes: Mapping[str, NodeProcess]
    launch: Finding

    @classmethod
    def read(cls, arguments: Mapping[str, str]) -> Launched:
        """InputError if the launch file refuses the arguments."""
        try:
            path = find_launch_file("vehicle")
        except InputError as error:
            return cls(arguments, {}, Finding("fault", str(error)))
        nodes = {each.name: each for each in read_launch_file(path, arguments, os.environ)}
        return cls(arguments, nodes, Finding("ok", f"{path.name} starts {', '.join(nodes)}"))

    def values(self, node: str) -> dict[str, object]:
        """A node's parameters, those of the parameter file included; none if it isn't started."""
        if not self.nodes:
            return {**self.arguments, "source": self.arguments.get("camera", "")}
        values: dict[str, object] = {}
        for option, word in pairwise(self._command(node)):
            if option == "-p":
                name, _, value = word.partition(":=")
                values[name] = json.loads(value)
            elif option == "--params-file":
                values |= values_for(f"{self.namespace.rstrip('/')}/{node}", read_parameter_file(Path(word)))
        return values

    def settings(self, node: str, group: type[_S]) -> _S:
        """One group of a node's parameters; InputError if one is bad."""
        return group.checked({name: value for name, value in self.values(node).items() if name in group.model_fields})

    @property
    def namespace(self) -> str:
        """That of the nodes."""
        words = self._command("split_inference")
        return next((word.removeprefix(_NAMESPACE) for word in words if word.startswith(_NAMESPACE)), "/")

    def _command(self, node: str) -> Sequence[str]:
        return self.nodes[node].command if node in self.nodes else ()
