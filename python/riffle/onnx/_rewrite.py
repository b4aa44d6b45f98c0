"""Replaces each run of nodes in the engine's optimised graph by one riffle.Chain node.

A run is nodes that each read the one before, whose results nothing else reads. It may start with the engine's
reorder out of its blocked layout and end with the one into it, and has at most one PReLU.
"""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx
from onnx import helper

from . import _gain, _graphs, _steps
from ._graphs import Value
from ._probe import BLOCKED_DOMAIN, probe

DOMAIN = "riffle"


class Outcome(NamedTuple):
    """What became of some nodes."""

    operators: tuple[str, ...]
    output: str  # the name of the last one's value
    why_left: str | None = None


@dataclass
class _Run:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def takes(self, node: onnx.NodeProto) -> bool:
        if self.nodes[-1].op_type == "ReorderInput" or node.op_type == "ReorderOutput":
            return False
        return node.op_type != "PRelu" or "prelu" not in self.steps

    @property
    def output(self) -> str:
        return str(self.nodes[-1].output[0])


class _Rewriter:
    def __init__(self, block: int | None) -> None:
        self.block = block
        self.outcomes: list[Outcome] = []

    def rewrite(self, graph: onnx.GraphProto, inferred: onnx.GraphProto, outer: MutableMapping[str, Value]) -> None:
        """`inferred` is a copy of the graph that describes more values."""
        values = ChainMap(_graphs.values_in(inferred), outer)
        for node, twin in zip(graph.node, inferred.node, strict=True):
            for inner in zip(_graphs.subgraphs(node), _graphs.subgraphs(twin), strict=True):
                self.rewrite(*inner, values)

        removed: set[str] = set()
        for run in self._runs(graph, values):
            if not any(map(_steps.is_own_operator, run.nodes)):
                continue
            why_left = _gain.why_not(run.nodes, values)
            self.outcomes.append(Outcome(tuple(node.op_type for node in run.nodes), run.output, why_left))
            if why_left is None:
                _describe(graph, run.output, self._result(run, values))
                removed.update(node.output[0] for node in run.nodes[:-1])
                run.nodes[-1].CopyFrom(_chain(run))  # there, all its inputs are ready
        for i in reversed(range(len(graph.node))):
            if removed.intersection(graph.node[i].output):
                del graph.node[i]
        for i in reversed(range(len(graph.value_info))):
            if graph.value_info[i].name in removed:
                del graph.value_info[i]

    def _runs(self, graph: onnx.GraphProto, values: Mapping[str, Value]) -> list[_Run]:
        readers = _graphs.count_readers(graph)
        runs: dict[str, _Run] = {}  # by output
        for node in filter(_steps.is_known, graph.node):
            try:
                steps = _steps.steps_of(node, values, self.block)
            except _steps.Unsupported as why:
                if node.op_type != "Reshape":
                    self.outcomes.append(Outcome((node.op_type,), node.output[0], str(why)))
                continue
            x = node.input[0]
            run = runs.pop(x) if x in runs and readers[x] == 1 and runs[x].takes(node) else _Run()
            run.nodes.append(node)
            run.steps += steps
            runs[run.output] = run
        return list(runs.values())

    def _result(self, run: _Run, values: Mapping[str, Value]) -> Value:
        """The engine cannot infer it, and reuses memory only for shapes that it knows."""
        last = run.nodes[-1]
        type = _steps.type_of(last, values)
        if last.op_type != "ReorderInput" or self.block is None:
            return Value(type, values.get(run.output, Value()).shape)
        shape = values.get(last.input[0], Value()).shape or (None,) * 4
        order = (0, 3, 1, 2) if _steps.attributes_of(last)["channels_last"] else range(4)
        n, channels, height, width = (shape[axis] for axis in order)
        padded = -(-channels // self.block) * self.block if isinstance(channels, int) else None
        return Value(type, (n, padded, height, width))


def _chain(run: _Run) -> onnx.NodeProto:
    inputs = [run.nodes[0].input[0], *(name for node in run.nodes for name in node.input[1:])]
    name = next(filter(_steps.is_own_operator, run.nodes)).name
    steps = " | ".join(run.steps)
    return helper.make_node("Chain", inputs, [run.output], name, domain=DOMAIN, steps=steps, probe=b"")


def _describe(graph: onnx.GraphProto, name: str, value: Value) -> None:
    """Gives the value a type, and leaves alone what the engine has said of it."""
    infos = [info for info in (*graph.output, *graph.value_info) if info.name == name]
    for info in infos or [graph.value_info.add(name=name)]:
        if not info.type.tensor_type.elem_type:
            info.type.CopyFrom(helper.make_tensor_type_proto(value.type, value.shape))


def has_blocked_nodes(model: onnx.ModelProto) -> bool:
    return any(node.domain == BLOCKED_DOMAIN for node in _graphs.nodes(model))


def rewrite(model: onnx.ModelProto, block: int | None) -> list[Outcome]:
    """Changes the model in place. `block` is the engine's, if its layout is known."""
    rewriter = _Rewriter(block)
    rewriter.rewrite(model.graph, onnx.shape_inference.infer_shapes(model).graph, {})
    chain = next((node for node in _graphs.nodes(model) if node.domain == DOMAIN), None)
    if chain is not None and all(opset.domain != DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    if chain is not None and block is not None and has_blocked_nodes(model):
        next(attribute for attribute in chain.attribute if attribute.name == "probe").s = probe(block)
    return rewriter.outcomes
