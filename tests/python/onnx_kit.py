"""Builds small ONNX models, and runs them with and without Riffle."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import riffle.onnx
from riffle.onnx import _graphs, _models

_numbers = itertools.count()


class Graph:
    """Each call adds a node, and gives its value's name. An array among the inputs becomes a constant."""

    def __init__(self, seed=0, dtype="float32"):
        self.random, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.inputs, self.nodes, self.constants = [], [], []

    def numbers(self, *shape):
        scale = 1 if self.dtype.kind == "f" else 50
        return (
            (scale * self.random.standard_normal(shape))
            .astype("int64" if scale > 1 else "f8")
            .astype(self.dtype)
        )

    def input(self, name, shape, dtype=None):
        type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, type, shape))
        return name

    def __call__(self, operator, *inputs, **attributes):
        names = [each if isinstance(each, str) else f"constant{next(_numbers)}" for each in inputs]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(np.asarray(each), name))
        self.nodes.append(helper.make_node(operator, names, [f"value{next(_numbers)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, inputs, outputs):
        return self("Conv", x, self.numbers(outputs, inputs, 1, 1) / 4, self.numbers(outputs))

    def prelu(self, x, channels):
        return self("PRelu", x, self.numbers(channels, 1, 1))

    def graph(self, *outputs, dtype=None):
        type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        infos = [helper.make_tensor_value_info(name, type, None) for name in outputs]
        return helper.make_graph(self.nodes, f"graph{next(_numbers)}", self.inputs, infos, self.constants)

    def model(self, *outputs, dtype=None):
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("riffle", 1)]
        opsets = opsets if any(node.domain for node in self.nodes) else opsets[:1]
        return helper.make_model(self.graph(*outputs, dtype=dtype), opset_imports=opsets, ir_version=8)


def sandwich(channels=32, shape=(1, 3, 12, 20), dtype="float32"):
    """A PReLU between two convolutions."""
    g = Graph(dtype=dtype)
    return g.model(g.conv(g.prelu(g.conv(g.input("x", shape), 3, channels), channels), channels, 16))


def image(*shape, dtype="float32"):
    return {"x": Graph(1, dtype).numbers(*(shape or (1, 3, 12, 20)))}


def stock(model, options=None):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def with_library(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.register_custom_ops_library(riffle.onnx.library_path())
    return stock(model, options)


def chains_of(model):
    nodes = (node for node in _graphs.nodes(model) if node.domain == "riffle")
    return [next(each.s.decode() for each in node.attribute if each.name == "steps") for node in nodes]


def assert_same_results(ours, theirs, *feeds):
    for feed in feeds:
        for found, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


def interface_of(session):
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(each.name, each.type, each.shape) for each in values] for values in lists]


def check(model, *feeds):
    """Gives the steps of each of Riffle's nodes, once the session has been found to agree with stock's."""
    rewritten = _models.Rewritten(model, None)
    ours, theirs = rewritten.session(), stock(model)
    assert interface_of(ours) == interface_of(theirs), (interface_of(ours), interface_of(theirs))
    assert_same_results(ours, theirs, *feeds)
    return chains_of(rewritten._model)
