"""Riffle for ONNX Runtime's CPU provider: `session(model)` in place of `onnxruntime.InferenceSession(model)`.

`python -m riffle.onnx MODEL -o OUT` saves the rewritten model, for any program that registers the library.
"""

import onnxruntime

from . import _models
from ._files import Model

__all__ = ["library_path", "session"]


def session(model: Model, options: onnxruntime.SessionOptions | None = None) -> onnxruntime.InferenceSession:
    """An ordinary session with the model's inputs, outputs and results, which uses Riffle where that wins.

    `model` is a path, bytes or a ModelProto, and stays as it is. `options` gain the operator library.
    """
    return _models.Rewritten(model, options).session()


def library_path() -> str:
    """The operator library, which a saved model needs: give it to `register_custom_ops_library`."""
    return str(_models.LIBRARY)
