"""Riffle's operators for PyTorch, with autograd, and modules that stand in for torch.nn's.

The functions take the arguments of `riffle`'s, but for `out`. A channels_last input gives such an output.
"""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn

from ._torch_ops import ops as _ops

__all__ = [
    "ChannelShuffle",
    "PReLU",
    "PixelShuffle",
    "PixelUnshuffle",
    "channel_shuffle",
    "channel_unshuffle",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prelu",
    "transpose",
]


def transpose(x: Tensor, perm: Sequence[int] | None = None) -> Tensor:
    return cast(Tensor, _ops.transpose.default(x, list(range(x.dim() - 1, -1, -1) if perm is None else perm)))


def channel_shuffle(x: Tensor, groups: int, *, layout: str = "nchw") -> Tensor:
    return cast(Tensor, _ops.channel_shuffle.default(x, groups, layout))


def channel_unshuffle(x: Tensor, groups: int, *, layout: str = "nchw") -> Tensor:
    return cast(Tensor, _ops.channel_unshuffle.default(x, groups, layout))


def pixel_shuffle(x: Tensor, factor: int, *, layout: str = "nchw", order: str = "crd") -> Tensor:
    return cast(Tensor, _ops.pixel_shuffle.default(x, factor, layout, order))


def pixel_unshuffle(x: Tensor, factor: int, *, layout: str = "nchw", order: str = "crd") -> Tensor:
    return cast(Tensor, _ops.pixel_unshuffle.default(x, factor, layout, order))


def prelu(x: Tensor, slope: Tensor, *, mode: str = "channel", layout: str = "nchw") -> Tensor:
    return cast(Tensor, _ops.prelu.default(x, slope, mode, layout))


class PReLU(nn.PReLU):
    def forward(self, input: Tensor) -> Tensor:
        return prelu(input, self.weight)


class PixelShuffle(nn.PixelShuffle):
    def forward(self, input: Tensor) -> Tensor:
        return pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(nn.PixelUnshuffle):
    def forward(self, input: Tensor) -> Tensor:
        return pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(nn.ChannelShuffle):
    def forward(self, input: Tensor) -> Tensor:
        return channel_shuffle(input, self.groups)
