"""Spells ONNX nodes as the steps of riffle.Chain, or says why one cannot be."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import TensorProto, helper

from ._graphs import Shape, Value
from ._probe import BLOCKED_DOMAIN

# By operator, the attributes that Riffle knows, with their defaults.
_ATTRIBUTES: dict[tuple[str, str], dict[str, Any]] = {
    ("", "PRelu"): {},
    ("", "DepthToSpace"): {"blocksize": 0, "mode": b"DCR"},
    ("", "SpaceToDepth"): {"blocksize": 0, "mode": b"DCR"},
    ("", "Transpose"): {"perm": []},
    ("", "Reshape"): {"allowzero": 0},
    ("", "Cast"): {"to": 0, "saturate": 1, "round_mode": b"up"},
    ("", "QuantizeLinear"): {"axis": 1, "saturate": 1, "block_size": 0, "output_dtype": 0, "precision": 0},
    ("", "DequantizeLinear"): {"axis": 1, "block_size": 0, "output_dtype": 0},
    ("", "Concat"): {"axis": 0},
    (BLOCKED_DOMAIN, "ReorderInput"): {"channels_last": 0},
    (BLOCKED_DOMAIN, "ReorderOutput"): {"channels_last": 0, "channels": 0},
}
_FLOATS = {TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE}
_WHOLE_BYTES = set(range(TensorProto.FLOAT, TensorProto.FLOAT8E5M2FNUZ + 1)) - {TensorProto.STRING}
_INTEGERS = {TensorProto.UINT8, TensorProto.INT8, TensorProto.UINT16, TensorProto.INT16}
_MOST_RANK = 32
_MOST_INPUTS = 8
CONVERSIONS = ("Cast", "QuantizeLinear", "DequantizeLinear")


class Unsupported(Exception):
    """Why a node stays the engine's."""


def _operator(node: onnx.NodeProto) -> tuple[str, str]:
    return "" if node.domain == "ai.onnx" else node.domain, node.op_type


def is_known(node: onnx.NodeProto) -> bool:
    return _operator(node) in _ATTRIBUTES


def is_reorder(node: onnx.NodeProto) -> bool:
    return is_known(node) and node.domain == BLOCKED_DOMAIN


def is_main_operator(node: onnx.NodeProto) -> bool:
    """The other known nodes are taken only beside one of these."""
    return is_known(node) and node.op_type in ("PRelu", "DepthToSpace", "SpaceToDepth", "Transpose")


def own_inputs(node: onnx.NodeProto) -> list[str]:
    """Those that become the chain's. An empty name is an input that is left out."""
    return [name for name in node.input[1:] if name]


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    defaults = _ATTRIBUTES[_operator(node)]
    if unknown := given.keys() - defaults.keys():
        raise Unsupported(f"Riffle does not know its attribute {min(unknown)}")
    return defaults | given


def type_of(node: onnx.NodeProto, values: Mapping[str, Value]) -> int:
    if is_reorder(node):
        return int(TensorProto.FLOAT)
    if node.op_type in CONVERSIONS:
        return values.get(node.output[0], Value()).type
    alike = (*node.output, *(node.input if node.op_type == "PRelu" else node.input[:1]))
    return next((values[name].type for name in alike if name in values), int(TensorProto.UNDEFINED))


def shape_to_reorder(node: onnx.NodeProto, values: Mapping[str, Value]) -> Shape:
    """That of a ReorderInput's input, in the order NCHW."""
    shape = values.get(node.input[0], Value()).shape or (None,) * 4
    return (shape[0], shape[3], *shape[1:3]) if attributes_of(node)["channels_last"] else shape


def _check_type(node: onnx.NodeProto, values: Mapping[str, Value]) -> None:
    type = type_of(node, values)
    if type not in (_FLOATS if node.op_type == "PRelu" else _WHOLE_BYTES):
        raise Unsupported(f"its type is {TensorProto.DataType.Name(type).lower()}")
    if len(values.get(node.output[0], Value()).shape or ()) > _MOST_RANK:
        raise Unsupported(f"its rank is above {_MOST_RANK}")


def _check_slope(x: Value, slope: Value) -> None:
    """The engine also stretches x to the slope's shape, which ONNX forbids."""
    if x.shape is None or slope.shape is None:
        return
    stretched = (
        extent == 1 and slopes != 1 for extent, slopes in zip(x.shape[::-1], slope.shape[::-1], strict=False)
    )
    if len(slope.shape) > len(x.shape) or any(stretched):
        raise Unsupported("its slope may be larger than its input")


def _conversion(node: onnx.NodeProto, values: Mapping[str, Value]) -> str:
    """Out of range, the engine's casts to integers wrap around. Its casts from them are faster alone."""
    attributes, result = attributes_of(node), type_of(node, values)
    x, *parameters = (values.get(name, Value()).type for name in node.input if name)
    if node.op_type == "Cast":
        if x not in _FLOATS - {TensorProto.DOUBLE} or result not in (TensorProto.FLOAT16, TensorProto.FLOAT):
            raise Unsupported("Riffle takes only casts from a float to float16 or float")
        return f"cast {result}"
    integer, real = (result, x) if node.op_type == "QuantizeLinear" else (x, result)
    is_single = real == parameters[0] == TensorProto.FLOAT and attributes.get("precision", 0) in (0, real)
    if integer not in _INTEGERS or not is_single or attributes["block_size"]:
        raise Unsupported("Riffle quantises only from float to 8 or 16 bits, and not in blocks")
    name = node.op_type.removesuffix("Linear").lower()
    return f"{name} {result} {attributes['axis']} {len(parameters) - 1}"


def steps_of(node: onnx.NodeProto, values: Mapping[str, Value], block: int | None) -> list[str]:
    """For a known node."""
    attributes = attributes_of(node)
    _check_type(node, values)
    if is_reorder(node) and block is None:
        raise Unsupported("Riffle does not know this engine's blocked layout")
    match node.op_type:
        case "PRelu":
            _check_slope(*(values.get(name, Value()) for name in node.input))
            return ["prelu"]
        case "DepthToSpace" | "SpaceToDepth":
            if attributes["mode"] not in (b"DCR", b"CRD"):
                raise Unsupported("Riffle does not know its mode")
            name = "depth_to_space" if node.op_type == "DepthToSpace" else "space_to_depth"
            return [f"{name}_{attributes['mode'].decode().lower()} {attributes['blocksize']}"]
        case "Transpose":
            return [" ".join(map(str, ["transpose", *attributes["perm"]]))]
        case "Reshape":
            return [f"reshape {attributes['allowzero']}"]
        case "Cast" | "QuantizeLinear" | "DequantizeLinear":
            return [_conversion(node, values)]
        case "Concat":
            if len(node.input) > _MOST_INPUTS:
                raise Unsupported(f"it has more than {_MOST_INPUTS} inputs")
            return [f"concat {attributes['axis']} {len(node.input)}"]
        case "ReorderInput":
            return [*(["transpose 0 3 1 2"] if attributes["channels_last"] else []), f"to_blocks {block}"]
        case _:
            first = f"from_blocks {block} {attributes['channels']}"
            return [first, *(["transpose 0 2 3 1"] if attributes["channels_last"] else [])]
