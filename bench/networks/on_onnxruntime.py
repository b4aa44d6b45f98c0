"""The networks as PyTorch exports them, in riffle.onnx.session."""

import argparse
import functools
import logging
import warnings
from typing import Any

import numpy as np
import onnxruntime
import torch

import riffle.onnx

from ..turns import Work
from .inputs import Make, with_photograph

NAME = f"ONNX Runtime {onnxruntime.__version__}"


@functools.cache
def export(make: Make, batch: int) -> tuple[bytes, Any]:
    model, x = with_photograph(make, batch)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program: Any = torch.onnx.export(model, (x,), dynamo=True, verbose=False)
    return program.model_proto.SerializeToString(), x.numpy()


def prepare(
    make: Make, job: str, format: str, threads: int, options: argparse.Namespace
) -> tuple[Work, Work]:
    """Stock's run and Riffle's, which have been found to agree."""
    model, x = export(make, options.batch)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    stock = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    feed = {stock.get_inputs()[0].name: x}
    theirs, ours = (
        functools.partial(each.run, None, feed) for each in (stock, riffle.onnx.session(model, settings))
    )
    np.testing.assert_equal(ours(), theirs())
    return theirs, ours
