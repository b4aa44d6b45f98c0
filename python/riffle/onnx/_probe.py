"""Finds how the engine lays out its blocked tensors, by running its operators on known numbers.

A block is 16 channels with AVX-512 and 8 with AVX2. The engine tells neither that nor its layouts, and its
convolutions give wrong results on weights that it ordered for another block.
"""

import functools
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

BLOCKED_DOMAIN = "com.microsoft.nchwc"
LOG_ERROR, LOG_FATAL = 3, 4  # of the engine's log_severity_level

_BLOCKS = (16, 8, 4, 32)
_CHANNELS = 64  # whole blocks of any size, so that a probe for the wrong size stays within its tensors


def _numbers(*shape: int) -> Any:
    """Integers, whose sums are exact in any order."""
    return np.random.default_rng(0).integers(-8, 8, shape).astype(np.float32)


def probe(block: int) -> bytes:
    """A model whose output "agrees" is true if the blocked operators have the known layouts, with `block`."""

    def in_blocks(array: Any, *axes: int) -> Any:
        """Splits each axis, and moves the places within a block to the end. The shape stays."""
        whole = array
        for axis in axes:
            shape = array.shape
            array = np.moveaxis(array.reshape(*shape[:axis], -1, block, *shape[axis + 1 :]), axis + 1, -1)
        return array.reshape(whole.shape)

    # A depthwise convolution over whole planes, and then a pointwise one.
    x, depthwise, pointwise = (
        _numbers(1, _CHANNELS, 2, 3),
        _numbers(_CHANNELS, 1, 2, 2),
        _numbers(_CHANNELS, _CHANNELS, 1, 1),
    )
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), axis=(2, 3))
    y = np.einsum("nchwij,cij,oc->nohw", windows, depthwise[:, 0], pointwise[:, :, 0, 0])
    constants = {
        "x": x,
        "depthwise": in_blocks(depthwise, 0),
        "pointwise": in_blocks(pointwise, 1, 0),
        "expected": np.concatenate([in_blocks(x, 1).ravel(), in_blocks(y, 1).ravel(), y.ravel()])[None],
    }
    blocked = functools.partial(helper.make_node, domain=BLOCKED_DOMAIN)
    seen = ("blocked_x", "blocked_y", "y")
    nodes = [
        blocked("ReorderInput", ["x"], ["blocked_x"]),
        blocked("Conv", ["blocked_x", "depthwise"], ["between"], group=_CHANNELS),
        blocked("Conv", ["between", "pointwise"], ["blocked_y"]),
        blocked("ReorderOutput", ["blocked_y"], ["y"], channels=_CHANNELS),
        *(helper.make_node("Flatten", [name], [f"flat_{name}"]) for name in seen),
        helper.make_node("Concat", [f"flat_{name}" for name in seen], ["found"], axis=1),
        helper.make_node("Sub", ["found", "expected"], ["errors"]),
        helper.make_node("ReduceL1", ["errors"], ["error"], keepdims=0),
        helper.make_node("Cast", ["error"], ["differs"], to=onnx.TensorProto.BOOL),
        helper.make_node("Not", ["differs"], ["agrees"]),
    ]
    graph = helper.make_graph(
        nodes,
        f"blocks of {block}",
        [],
        [helper.make_tensor_value_info("agrees", onnx.TensorProto.BOOL, [])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(BLOCKED_DOMAIN, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=7).SerializeToString())


def _agrees(block: int) -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, LOG_FATAL
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = probe(block)
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return bool(session.run(None, {})[0])
    except Exception:  # the engine's errors have no other base
        return False


@functools.cache
def block_size() -> int | None:
    """None if the engine has no blocked operators here, or others than Riffle knows."""
    return next((block for block in _BLOCKS if _agrees(block)), None)
