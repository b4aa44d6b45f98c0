"""The functions, with gradients."""

from collections.abc import Sequence

from paddle import Tensor

from .._chain import frozen
from ._eager import run


def transpose(x: Tensor, perm: Sequence[int] | None = None) -> Tensor:
    return run(x, ("transpose", frozen(perm)))


def channel_shuffle(x: Tensor, groups: int, *, layout: str = "nchw") -> Tensor:
    return run(x, ("channel_shuffle", groups, layout))


def channel_unshuffle(x: Tensor, groups: int, *, layout: str = "nchw") -> Tensor:
    return run(x, ("channel_unshuffle", groups, layout))


def pixel_shuffle(x: Tensor, factor: int, *, layout: str = "nchw", order: str = "crd") -> Tensor:
    return run(x, ("pixel_shuffle", factor, layout, order))


def pixel_unshuffle(x: Tensor, factor: int, *, layout: str = "nchw", order: str = "crd") -> Tensor:
    return run(x, ("pixel_unshuffle", factor, layout, order))


def prelu(x: Tensor, slope: Tensor | float, *, mode: str = "channel", layout: str = "nchw") -> Tensor:
    return run(x, ("prelu", slope, mode, layout))
