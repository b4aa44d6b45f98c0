"""Reading ONNX graphs: their subgraphs, their values' readers, and what is known of each value."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import onnx

# An extent is a number, a symbol's name, or None.
Shape = tuple[int | str | None, ...]


class Value(NamedTuple):
    """What is known of a tensor before it is computed."""

    type: int = onnx.TensorProto.UNDEFINED
    shape: Shape | None = None


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """It, and all within it."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs(inner)


def nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    return (node for graph in graphs(model.graph) for node in graph.node)


def count_readers(graph: onnx.GraphProto) -> Counter[str]:
    """An output counts as a reader, and a subgraph may read any value around it."""
    readers: Counter[str] = Counter()
    for each in graphs(graph):
        readers.update(name for node in each.node for name in node.input)
        readers.update(output.name for output in each.output)
    return readers


def value_of(info: onnx.ValueInfoProto) -> Value:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return Value(tensor.elem_type)
    # Some exporters write -1 for an unknown extent.
    shape = (
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param or None
        for axis in tensor.shape.dim
    )
    return Value(tensor.elem_type, tuple(shape))


def _axes(graph: onnx.GraphProto) -> Iterator[onnx.TensorShapeProto.Dimension]:
    infos = (info for each in graphs(graph) for info in (*each.input, *each.output, *each.value_info))
    return (axis for info in infos for axis in info.type.tensor_type.shape.dim)


def with_inferred_shapes(model: onnx.ModelProto) -> onnx.GraphProto:
    """A copy of the graph. It has none of the symbols that onnx makes up, which would show in the outputs."""
    symbols = {"", *(axis.dim_param for axis in _axes(model.graph))}
    inferred = onnx.shape_inference.infer_shapes(model).graph
    for axis in _axes(inferred):
        if axis.dim_param not in symbols:
            axis.ClearField("dim_param")
    return inferred


def values_in(graph: onnx.GraphProto) -> dict[str, Value]:
    """Those that the graph itself describes."""
    values = {tensor.name: Value(tensor.data_type, tuple(tensor.dims)) for tensor in graph.initializer}
    described = (*graph.value_info, *graph.output, *graph.input)
    return values | {info.name: value_of(info) for info in described if info.type.tensor_type.elem_type}
