"""The networks after riffle.torch.convert."""

import argparse
import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import riffle.torch

from .inputs import Make

NAME = f"PyTorch {torch.__version__}"
_FORMATS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last}
Step = Callable[[], Tensor]


def inference(model: nn.Module, forward: Any, x: Tensor) -> Step:
    model.eval()
    return torch.no_grad()(lambda: forward(x))


def training(model: nn.Module, forward: Any, x: Tensor) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=0)  # the same work, and the weights stay

    def step() -> Tensor:
        optimizer.zero_grad()
        y: Tensor = forward(x)
        y.square().mean().backward()
        optimizer.step()
        return y.detach()

    return step


_JOBS = {"inference": inference, "training": training}


def prepare(
    make: Make, job: str, format: str, threads: int, options: argparse.Namespace
) -> tuple[Step, Step]:
    """Stock's step and the converted model's, which have been found to agree."""
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    torch.compiler.reset()
    stock, x = make()
    x = x.repeat(options.batch, *[1] * (x.dim() - 1)).to(options.device, memory_format=_FORMATS[format])
    stock.to(options.device, memory_format=_FORMATS[format])  # type: ignore[call-overload]
    # The two share their weights, whose place in memory can change a network's time by some percent.
    shared = {id(tensor): tensor for tensor in (*stock.parameters(), *stock.buffers())}
    converted = riffle.torch.convert(copy.deepcopy(stock, shared))
    theirs, ours = (
        _JOBS[job](model, torch.compile(model) if options.compile else model, x)
        for model in (stock, converted)
    )
    expected = theirs()
    # The compiler may round otherwise in another graph.
    tolerance = 1e-3 * expected.abs().max().item() if options.compile else 0
    torch.testing.assert_close(ours(), expected, rtol=0, atol=tolerance)
    return theirs, ours
