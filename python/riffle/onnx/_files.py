"""Reading and writing models, whose weights may be in files of their own."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import TypeAlias

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from . import _graphs

Model: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto

# A protocol buffer holds under 2 GiB, and the engine may add weights.
_MOST_INLINE_BYTES = 1 << 30
# Smaller tensors may be shapes, which the engine must see while it loads a model.
_LEAST_EXTERNAL_BYTES = 1 << 10


def _tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    stored = [tensor for graph in _graphs.graphs(model.graph) for tensor in graph.initializer]
    return stored + [attribute.t for node in _graphs.nodes(model) for attribute in node.attribute]


def has_external_weights(model: onnx.ModelProto) -> bool:
    return any(map(external_data_helper.uses_external_data, _tensors(model)))


def read(model: Model) -> tuple[onnx.ModelProto, bool]:
    """A copy with all its weights, and whether those belong in a file of their own."""
    copy, folder, name = onnx.ModelProto(), Path(), "model"
    if isinstance(model, (str, os.PathLike)):
        folder, name, model = Path(model).parent, f"model {model}", Path(model).read_bytes()
    if isinstance(model, onnx.ModelProto):
        copy.CopyFrom(model)
    elif isinstance(model, bytes):
        with contextlib.suppress(DecodeError):
            copy = onnx.load_model_from_string(model)
    else:
        raise TypeError(f"model is a {type(model).__name__}; expected a path, bytes or an onnx.ModelProto")
    if not copy.HasField("graph"):
        raise ValueError(f"{name} is not in ONNX's format")
    if not has_external_weights(copy):
        return copy, sum(tensor.ByteSize() for tensor in _tensors(copy)) > _MOST_INLINE_BYTES
    onnx.load_external_data_for_model(copy, str(folder))
    return copy, True


def write(model: onnx.ModelProto, path: Path, weights_apart: bool) -> None:
    """Replaces the file. With `weights_apart`, the weights move out of the model and into PATH.data."""
    for tensor in _tensors(model) if weights_apart else ():
        if len(tensor.raw_data) >= _LEAST_EXTERNAL_BYTES:
            external_data_helper.set_external_data(tensor, f"{path.name}.data")
    # A write that fails leaves the old files whole.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        onnx.save(model, Path(folder) / path.name, format="protobuf")
        for file in sorted(Path(folder).iterdir(), reverse=True):
            file.replace(path.with_name(file.name))
