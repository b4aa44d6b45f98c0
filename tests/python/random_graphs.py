"""Random ONNX graphs of the operators that the rewriter takes, among some that it leaves."""

import random

import numpy as np
from onnx import helper
from onnx_kit import Graph, check, image, stock
from onnxruntime.capi.onnxruntime_pybind11_state import Fail


def add_cast(g, x, dtype):
    return g("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def add_round_trip(g, draw, x, shape, quantises):
    """To a narrower type and back, with a transposition in between."""
    perm = [0, 1, 3, 2]
    turned = [shape[axis] for axis in perm]
    x = add_cast(g, x, "float32")
    if not quantises:
        return add_cast(g, g("Transpose", add_cast(g, x, "float16"), perm=perm), g.dtype), turned
    size = draw.choice([(), (shape[1],)])
    scale = np.float32(0.01 + g.random.random(size) / 8)
    zero_point = [g.random.integers(0, 9, size, draw.choice(["int8", "uint8"]))] * draw.choice([0, 1, 1])
    x = g("Transpose", g("QuantizeLinear", x, scale, *zero_point), perm=perm)
    return add_cast(g, g("DequantizeLinear", x, scale, *zero_point), g.dtype), turned


def add_random_layer(g, draw, x, shape):
    """Gives the new value and its shape. Each keeps rank 4."""
    n, c, h, w = shape
    factor, kind = draw.choice([2, 2, 3]), draw.choice("cccpppdstgrmjqh")
    if kind == "p":
        slope = draw.choice([[1], [c, 1, 1], [c, 1, 1], [1, c, 1, 1], [w], [c, h, w], [h, 1], []])
        return g("PRelu", x, g.numbers(*slope)), shape
    if kind == "d" and c % factor**2 == 0:
        y = g("DepthToSpace", x, blocksize=factor, mode=draw.choice(["CRD", "DCR"]))
        return y, [n, c // factor**2, h * factor, w * factor]
    if kind == "s" and h % factor == w % factor == 0:
        return g("SpaceToDepth", x, blocksize=factor), [n, c * factor**2, h // factor, w // factor]
    if kind == "t":
        perm = [0, *draw.sample([1, 2, 3], 3)]
        return g("Transpose", x, perm=perm), [shape[axis] for axis in perm]
    if kind == "g" and c % factor == 0:
        y = g("Transpose", g("Reshape", x, np.int64([0, factor, -1, h, w])), perm=[0, 2, 1, 3, 4])
        return g("Reshape", y, np.int64([-1, c, h, w])), shape
    if kind == "r":
        return g("Add", x, g.conv(x, c, c)), shape
    if kind == "m":
        return g("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4), shape
    if kind == "j":
        axis = draw.choice([1, 2, 3, -1, -3])
        joined = [*shape]
        joined[axis] *= factor
        return g("Concat", x, *(g("Neg", x) for _ in range(factor - 1)), axis=axis), joined
    if kind in "qh":
        return add_round_trip(g, draw, x, shape, quantises=kind == "q")
    channels = draw.choice([3, 10, 12, 16, 20, 27, 32, 36, 48, 72, 144])
    return g.conv(x, c, channels), [n, channels, h, w]


def check_random_graph(seed, dtype):
    """As `check`, which gives the steps of Riffle's nodes."""
    g, draw = Graph(seed, dtype), random.Random(seed)
    first = shape = [2, draw.choice([3, 16, 20, 36]), draw.choice([1, 6, 12]), draw.choice([5, 6, 18])]
    is_dynamic = draw.random() < 0.5
    values = [g.input("x", ["n", *shape[1:]] if is_dynamic else shape)]
    for _ in range(draw.randint(2, 9)):
        value, shape = add_random_layer(g, draw, values[-1], shape)
        values.append(value)
    outputs = dict.fromkeys([values[-1], draw.choice([values[-1], *values[1:]])])
    feeds = [image(n, *first[1:], dtype=dtype) for n in ((2, 1, 3) if is_dynamic else (2,))]
    model = g.model(*outputs)
    try:
        stock(model).run(None, feeds[0])
    except Fail:  # the engine fuses a convolution with scales for each channel, and then refuses them
        return []
    return check(model, *feeds)
