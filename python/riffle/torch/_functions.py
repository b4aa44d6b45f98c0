"""The functions and the chain, with gradients."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .. import _chain, _core, _einops, _libraries, _pieces
from .._chain import Steps, frozen
from .._core import KEPT, ROW_MAJOR
from . import _eager
from ._compiled import run as run_compiled
from ._eager import run_eagerly


def contiguous(x: Tensor, memory_format: torch.memory_format = torch.contiguous_format) -> Tensor:
    """x if it is dense in this format; otherwise a copy that is."""
    if is_dynamo_compiling() or not isinstance(x, Tensor):
        return x.contiguous(memory_format=memory_format)
    if memory_format is torch.contiguous_format:
        return x if x.is_contiguous() else run_eagerly(x, (), ROW_MAJOR)
    format = _libraries.format_of(x, memory_format)
    return x if x.is_contiguous(memory_format=memory_format) else run_eagerly(x, (), format)


def transpose(x: Tensor, perm: Sequence[int] | None = None) -> Tensor:
    run = run_compiled if is_dynamo_compiling() else run_eagerly
    return run(x, (("transpose", perm if type(perm) is tuple else frozen(perm)),), ROW_MAJOR)


def channel_shuffle(x: Tensor, groups: int, *, layout: str = "nchw") -> Tensor:
    run = run_compiled if is_dynamo_compiling() else run_eagerly
    return run(x, (("channel_shuffle", groups, layout),), KEPT)


def channel_unshuffle(x: Tensor, groups: int, *, layout: str = "nchw") -> Tensor:
    run = run_compiled if is_dynamo_compiling() else run_eagerly
    return run(x, (("channel_unshuffle", groups, layout),), KEPT)


def pixel_shuffle(x: Tensor, factor: int, *, layout: str = "nchw", order: str = "crd") -> Tensor:
    run = run_compiled if is_dynamo_compiling() else run_eagerly
    return run(x, (("pixel_shuffle", factor, layout, order),), KEPT)


def pixel_unshuffle(x: Tensor, factor: int, *, layout: str = "nchw", order: str = "crd") -> Tensor:
    run = run_compiled if is_dynamo_compiling() else run_eagerly
    return run(x, (("pixel_unshuffle", factor, layout, order),), KEPT)


def prelu(x: Tensor, slope: Tensor | float, *, mode: str = "channel", layout: str = "nchw") -> Tensor:
    run = run_compiled if is_dynamo_compiling() else run_eagerly
    return run(x, (("prelu", slope, mode, layout),), KEPT)


class Chain(_chain.Chain[Tensor]):
    """riffle.Chain, with gradients. While they are recorded, a PReLU is a pass of its own."""

    def _shape_after(self, steps: Steps) -> tuple[int, ...]:
        if not is_dynamo_compiling():
            _einops.register(_chain.Chain)
            _eager.checked(self._x, steps)
        return tuple(_pieces.pieces(self._shape, steps[-1])[2] if steps else self._x.shape)

    def run(self, out: Tensor | None = None) -> Tensor:
        run = run_compiled if is_dynamo_compiling() else run_eagerly
        return run(self._x, self._steps, ROW_MAJOR) if out is None else super().run(out)

    def __call__(self, x: Any, *slopes: Any, out: Any = None) -> Any:
        """As with PyTorch's own operators, `out` is for calls that need no gradient."""
        x, steps = self._on(x, slopes)
        if out is not None or not isinstance(x, Tensor):
            return _core.run_chain(x, self._input_shape, steps, out)
        if x.shape != self._input_shape:
            raise ValueError(
                f"Chain: x has shape {tuple(x.shape)}; expected the chain's, {self._input_shape}"
            )
        return _eager.run(x, steps, ROW_MAJOR)

    def describe(self) -> str:
        """The passes of a run that records no gradient."""
        with torch.no_grad():
            return _core.describe(*_eager.checked(self._x, self._steps))
