"""Where the engine's own nodes are at least as fast as Riffle's.

The rules are from random single chains with ONNX Runtime 1.32, on Zen 5 and Sapphire Rapids.
"""

import math
from collections.abc import Iterable, Mapping

import onnx

from . import _steps
from ._graphs import Shape, Value

# A custom operator costs half a microsecond more than the engine's own.
_LEAST_ELEMENTS = 2048
# Below this, a chain that converts is up to twice as slow as the engine's conversion beside a plain chain.
_LEAST_CONVERTED_ELEMENTS = 16 << 10
# The engine has vector code for a transposition that moves one axis.
_LEAST_ONE_AXIS_BYTES = 32 << 10
# It copies runs of this length as fast as Riffle does. It has one thread for that, but so have Concat and
# Split beside it, and more would take the tensor out of that core's cache: ShuffleNet loses up to a tenth.
_LONG_RUN_BYTES = 128
_LEAST_LONG_RUNS_BYTES = 8 << 20
# With fewer in a block, Riffle takes the elements one by one.
_LEAST_CHANNELS = 4


def _count(extents: Iterable[object], unknown: float = math.inf) -> float:
    return math.prod(extent if isinstance(extent, int) else unknown for extent in extents)


def _why_not_transpose(shape: Shape, perm: list[int], width: int) -> str | None:
    axes = [axis for axis in perm or reversed(range(len(shape))) if shape[axis] != 1]
    if axes == sorted(axes):
        return "it moves only axes of one element, which is a copy"
    last_moved = max(i for i, axis in enumerate(sorted(axes)) if axis != axes[i])
    run_bytes = _count(shape[axis] for axis in axes[last_moved + 1 :]) * width
    if run_bytes >= _LONG_RUN_BYTES and _count(shape, unknown=1) * width < _LEAST_LONG_RUNS_BYTES:
        return "it moves long runs, which the engine copies as fast"
    without_one = (axes[:i] + axes[i + 1 :] for i in range(len(axes)))
    if _count(shape) * width < _LEAST_ONE_AXIS_BYTES and any(rest == sorted(rest) for rest in without_one):
        return f"it moves one axis of under {_LEAST_ONE_AXIS_BYTES >> 10} KiB"
    return None


def without_slow_conversions(
    nodes: list[onnx.NodeProto], values: Mapping[str, Value]
) -> list[onnx.NodeProto]:
    """The chain keeps those that lie between its other nodes."""
    shape = values.get(nodes[0].input[0], Value()).shape
    if shape is None or _count(shape) >= _LEAST_CONVERTED_ELEMENTS:
        return nodes
    others = [i for i, node in enumerate(nodes) if node.op_type not in _steps.CONVERSIONS]
    return nodes[others[0] : others[-1] + 1]


def without_slow_reorders(
    nodes: list[onnx.NodeProto], values: Mapping[str, Value], block: int
) -> list[onnx.NodeProto]:
    """Where a last block is part padding, Riffle's reorder shares its pass with a PReLU alone."""
    only_rectifies = [node.op_type for node in nodes if not _steps.is_reorder(node)] == ["PRelu"]

    def is_slow(node: onnx.NodeProto) -> bool:
        if node.op_type == "ReorderOutput":
            channels = _steps.attributes_of(node)["channels"]
            is_padded = channels > block and channels % block != 0
            return bool(channels < _LEAST_CHANNELS or (is_padded and not only_rectifies))
        if node.op_type == "ReorderInput":
            channels = _steps.shape_to_reorder(node, values)[1]
            return isinstance(channels, int) and channels % block != 0 and not only_rectifies
        return False

    return [node for node in nodes if not is_slow(node)]


def why_not(nodes: list[onnx.NodeProto], values: Mapping[str, Value]) -> str | None:
    """Why a chain of nodes should stay the engine's, or None."""
    passes = [node for node in nodes if node.op_type != "Reshape"]
    if len(passes) > 1:
        return None
    (node,) = passes
    shape = values.get(node.input[0], Value()).shape
    if shape is not None and _count(shape) < _LEAST_ELEMENTS:
        return f"it has under {_LEAST_ELEMENTS} elements"
    if node.op_type != "Transpose":
        return None
    perm = _steps.attributes_of(node)["perm"]
    if shape is None and not perm:
        return None
    width = onnx.helper.tensor_dtype_to_np_dtype(_steps.type_of(node, values)).itemsize
    return _why_not_transpose(shape or (None,) * len(perm), perm, width)
