"""Keeps f16 PRelu nodes whole through the engine's optimiser.

The engine has no such kernel. It computes f16 operators in f32, between casts that cancel from one node to
the next, but from opset 16 it first expands a PRelu into Mul, Less and Where. So these nodes get their casts
beforehand, where that cannot change a result.
"""

from collections import ChainMap
from collections.abc import MutableMapping

import onnx
from onnx import TensorProto, helper

from . import _graphs, _steps
from ._graphs import Value

# The engine cancels a cast down and a cast up only if the first has this name, as its own have.
_FREE_CAST = "InsertedPrecisionFreeCast_"

# A neighbour with an f16 kernel, such as Transpose or Add, would use it beside a cast, and round elsewhere.
_SAFE_NEIGHBOURS = {"Conv", "ConvTranspose", "BatchNormalization"}


def _cast(source: str, result: str, type: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [result], f"{_FREE_CAST}riffle_{result}", to=type)


def _in_single_precision(prelu: onnx.NodeProto) -> list[onnx.NodeProto]:
    (result,) = prelu.output
    x, slope, y = (f"{result}/riffle_f32_{part}" for part in ("x", "slope", "y"))
    return [
        _cast(prelu.input[0], x, TensorProto.FLOAT),
        _cast(prelu.input[1], slope, TensorProto.FLOAT),
        helper.make_node("PRelu", [x, slope], [y], prelu.name),
        _cast(y, result, TensorProto.FLOAT16),
    ]


def _is_between_convolutions(prelu: onnx.NodeProto, graph: onnx.GraphProto) -> bool:
    """An input or output of the graph does as well."""
    nodes = (node for each in _graphs.graphs(graph) for node in each.node)
    neighbours = (node for node in nodes if prelu.input[0] in node.output or prelu.output[0] in node.input)
    return all(node.op_type in _SAFE_NEIGHBOURS for node in neighbours)


def widen_prelus(graph: onnx.GraphProto, outer: MutableMapping[str, Value]) -> None:
    """In place. It finds those whose slope, input or output the model describes."""
    values = ChainMap(_graphs.values_in(graph), outer)
    for i, node in reversed(list(enumerate(graph.node))):
        for inner in _graphs.subgraphs(node):
            widen_prelus(inner, values)
        if (node.domain, node.op_type, len(node.input), len(node.output)) != ("", "PRelu", 2, 1):
            continue
        if _steps.type_of(node, values) == TensorProto.FLOAT16 and _is_between_convolutions(node, graph):
            *before, last = _in_single_precision(node)
            node.CopyFrom(last)
            for each in reversed(before):
                graph.node.insert(i, each)
