"""Finds where a user's PyTorch network can be cut in two, and cuts it there."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.utils.flop_counter import FlopCounterMode

from tandem.core.errors import InputError

_VEHICLE_SHARE = 0.5  # of the work, at most, before the default cut


class Cut(NamedTuple):
    """A feature map that is all that the rest of the network needs."""

    node: fx.Node
    names: tuple[str, ...]  # of the modules that end in it, outermost first; or else of its function
    cells: int
    share: float  # of the network's FLOPs, up to here


class Halves(NamedTuple):
    """A network in two."""

    front: nn.Module
    back: nn.Module
    cut: Cut


def halves(network: nn.Module, example: Tensor, after: str | None) -> Halves:
    """The network cut after the module of that name, by default at the coarsest map in the first half of its work."""
    traced, ends = _traced(network)
    cuts = _cuts(traced, ends, example)
    if not cuts:
        raise InputError(
            "The network has nowhere to be cut: after some work, all that it has computed must be in one feature map "
            "of [batch, channels, height, width]. Check forward() for a value that bypasses its layers."
        )
    if after is None:
        early = [each for each in cuts if each.share <= _VEHICLE_SHARE] or cuts[:1]
        cut = min(reversed(early), key=lambda each: (each.cells, each.share))  # after the norm and activation
    elif named := [each for each in cuts if after in each.names]:
        cut = named[0]
    else:
        names = ", ".join(dict.fromkeys(each.names[0] for each in cuts))
        raise InputError(f"The network can't be cut after {after!r}. Leave `after` out, or choose one of: {names}.")
    nodes = list(traced.graph.nodes)
    place = nodes.index(cut.node)
    front = _stretch(traced, nodes[: place + 1], cut.node)
    return Halves(front, _stretch(traced, nodes[place:-1], nodes[-1].args[0]), cut)


class _Tracer(fx.Tracer):
    """Notes the node in which each module ends, and the innermost module whose code it can't follow."""

    def __init__(self, whole: set[nn.Module]) -> None:
        super().__init__()
        self._whole = whole
        self.ends: dict[fx.Node, list[str]] = {}
        self.failed: nn.Module | None = None

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return m in self._whole or super().is_leaf_module(m, module_qualified_name)

    def call_module(self, m: nn.Module, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        try:
            result = super().call_module(m, forward, args, kwargs)
        except Exception:
            self.failed = m if self.failed is None else self.failed
            raise
        if isinstance(result, fx.Proxy):
            self.ends.setdefault(result.node, []).insert(0, self.path_of_module(m).removeprefix("0."))
        return result


def _traced(network: nn.Module) -> tuple[fx.GraphModule, dict[fx.Node, list[str]]]:
    """A module whose code branches on its input is kept whole."""
    root = nn.Sequential(network)  # so that any other argument of forward() takes its default
    whole: set[nn.Module] = set()
    while True:
        tracer = _Tracer(whole)
        try:
            return fx.GraphModule(root, tracer.trace(root)), tracer.ends
        except Exception as error:  # the user's code may fail in any way on a tensor with no values
            if tracer.failed is None or tracer.failed is network or tracer.failed in whole:
                raise InputError(
                    f"torch.fx can't follow the network's forward(): {error}. "
                    "Give its layers as an nn.Sequential, in which each may do as it likes."
                ) from error
            whole.add(tracer.failed)


@torch.no_grad()
def _cuts(traced: fx.GraphModule, ends: dict[fx.Node, list[str]], example: Tensor) -> list[Cut]:
    interpreter, found = fx.Interpreter(traced), []
    first, *middle, _ = traced.graph.nodes
    values = interpreter.env = {first: example.clone()}
    readers = {first: set(first.users)}  # those that haven't run yet
    with FlopCounterMode(display=False) as counter:
        for node in middle:
            value = values[node] = interpreter.run_node(node)
            if node.op != "get_attr":  # either half can read a parameter
                readers = {each: left for each, users in readers.items() if (left := users - {node})}
                readers[node] = set(node.users)
            is_map = isinstance(value, Tensor) and value.ndim == 4 and value.is_floating_point() and value.shape[1] > 1
            if is_map and list(readers) == [node] and (flops := counter.get_total_flops()):
                found.append((node, value[0, 0].numel(), flops))
    total = counter.get_total_flops()
    return [Cut(node, tuple(ends.get(node, [node.name])), cells, flops / total) for node, cells, flops in found]


def _stretch(traced: fx.GraphModule, nodes: Sequence[fx.Node], result: fx.Node) -> nn.Module:
    """The module that computes `result` from the first node's value."""
    graph = fx.Graph()
    # A copy in torch's usual layout, since the user's code may `view` it, or change it in place.
    start = graph.call_method("clone", (graph.placeholder("given"),), {"memory_format": torch.contiguous_format})
    copies = {nodes[0]: start}
    for node in nodes[1:]:
        copies[node] = graph.node_copy(node, lambda each: copies.get(each) or graph.node_copy(each))
    graph.output(copies[result])
    return fx.GraphModule(traced, graph)
