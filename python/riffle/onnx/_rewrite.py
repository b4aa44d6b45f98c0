"""Replaces each chain of nodes in the engine's optimised graph by one riffle.Chain node.

In a chain each node reads the one before, whose result nothing else reads. It may start with a Concat or the
engine's reorder out of its blocked layout, and end with the one into it. It has at most one PReLU.
"""

from collections import ChainMap
from collections.abc import MutableMapping
from typing import NamedTuple

import onnx
from onnx import helper

from . import _gain, _graphs, _steps
from ._graphs import Value
from ._probe import BLOCKED_DOMAIN, probe

DOMAIN = "riffle"

Nodes = list[onnx.NodeProto]
Values = MutableMapping[str, Value]


class Outcome(NamedTuple):
    """What became of some nodes."""

    operators: tuple[str, ...]
    output: str  # the name of the last one's value
    why_left: str | None = None


def _continues(chain: Nodes, node: onnx.NodeProto) -> bool:
    if chain[-1].op_type == "ReorderInput" or node.op_type in ("ReorderOutput", "Concat"):
        return False
    return node.op_type != "PRelu" or all(each.op_type != "PRelu" for each in chain)


class _Rewriter:
    def __init__(self, block: int | None) -> None:
        self.block = block
        self.outcomes: list[Outcome] = []

    def rewrite(self, graph: onnx.GraphProto, inferred: onnx.GraphProto, outer: Values) -> None:
        """`inferred` is a copy of the graph that describes more values."""
        values = ChainMap(_graphs.values_in(inferred), outer)
        for node, twin in zip(graph.node, inferred.node, strict=True):
            for inner, inner_twin in zip(_graphs.subgraphs(node), _graphs.subgraphs(twin), strict=True):
                self.rewrite(inner, inner_twin, values)

        removed: set[str] = set()
        for chain in self._chains(graph, values):
            output, why_left = chain[-1].output[0], _gain.why_not(chain, values)
            self.outcomes.append(Outcome(tuple(node.op_type for node in chain), output, why_left))
            if why_left is None:
                _describe(graph, output, self._result(chain[-1], values))
                removed.update(node.output[0] for node in chain[:-1])
                chain[-1].CopyFrom(self._node_for(chain, values))  # there, all its inputs are ready
        _remove(graph, removed)

    def _chains(self, graph: onnx.GraphProto, values: Values) -> list[Nodes]:
        readers = _graphs.count_readers(graph)
        open_chains: dict[str, Nodes] = {}  # by output
        for node in filter(_steps.is_known, graph.node):
            values.setdefault(node.output[0], Value(_steps.type_of(node, values)))
            try:
                _steps.steps_of(node, values, self.block)
            except _steps.Unsupported as why:
                if _steps.is_main_operator(node) or _steps.is_reorder(node):
                    self.outcomes.append(Outcome((node.op_type,), node.output[0], str(why)))
                continue
            x = node.input[0]
            continues = x in open_chains and readers[x] == 1 and _continues(open_chains[x], node)
            open_chains[node.output[0]] = [*(open_chains.pop(x) if continues else []), node]
        chains = [
            _gain.without_slow_conversions(chain, values)
            for chain in open_chains.values()
            if any(map(_steps.is_main_operator, chain))
        ]
        if self.block is None:
            return chains
        return [_gain.without_slow_reorders(chain, values, self.block) for chain in chains]

    def _result(self, last: onnx.NodeProto, values: Values) -> Value:
        """The engine cannot infer it, and reuses memory only for shapes that it knows."""
        if last.op_type != "ReorderInput" or self.block is None:
            return values[last.output[0]]
        n, channels, *plane = _steps.shape_to_reorder(last, values)
        padded = -(-channels // self.block) * self.block if isinstance(channels, int) else None
        return Value(onnx.TensorProto.FLOAT, (n, padded, *plane))

    def _node_for(self, chain: Nodes, values: Values) -> onnx.NodeProto:
        inputs = [chain[0].input[0], *(name for node in chain for name in _steps.own_inputs(node))]
        steps = " | ".join(step for node in chain for step in _steps.steps_of(node, values, self.block))
        name = next(filter(_steps.is_main_operator, chain)).name
        outputs = chain[-1].output
        return helper.make_node("Chain", inputs, outputs, name, domain=DOMAIN, steps=steps, probe=b"")


def _remove(graph: onnx.GraphProto, names: set[str]) -> None:
    """These values, and the nodes that make them."""
    for i in reversed(range(len(graph.node))):
        if names.intersection(graph.node[i].output):
            del graph.node[i]
    for i in reversed(range(len(graph.value_info))):
        if graph.value_info[i].name in names:
            del graph.value_info[i]


def _describe(graph: onnx.GraphProto, name: str, value: Value) -> None:
    """Gives the value a type and a shape, and leaves alone what the engine has said of them."""
    infos = [info for info in (*graph.output, *graph.value_info) if info.name == name]
    for info in infos or [graph.value_info.add(name=name)]:
        known = info.type.tensor_type
        if not (known.elem_type and known.HasField("shape")):
            info.type.CopyFrom(helper.make_tensor_type_proto(known.elem_type or value.type, value.shape))


def has_blocked_nodes(model: onnx.ModelProto) -> bool:
    return any(node.domain == BLOCKED_DOMAIN for node in _graphs.nodes(model))


def rewrite(model: onnx.ModelProto, block: int | None) -> list[Outcome]:
    """Changes the model in place. `block` is the engine's, if its layout is known."""
    rewriter = _Rewriter(block)
    rewriter.rewrite(model.graph, _graphs.with_inferred_shapes(model), {})
    first = next((node for node in _graphs.nodes(model) if node.domain == DOMAIN), None)
    if first is not None and all(opset.domain != DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    if first is not None and block is not None and has_blocked_nodes(model):
        next(attribute for attribute in first.attribute if attribute.name == "probe").s = probe(block)
    return rewriter.outcomes
