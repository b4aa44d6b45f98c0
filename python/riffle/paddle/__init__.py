"""Riffle for Paddle: `convert(model)`, the layers that it swaps in, and functions with gradients.

The functions take the arguments of `riffle`'s, but for `out`. A static graph gets Paddle's own operators.
"""

from pathlib import Path as _Path

import paddle as _paddle

from ._functions import channel_shuffle, channel_unshuffle, pixel_shuffle, pixel_unshuffle, prelu, transpose
from ._layers import ChannelShuffle, PixelShuffle, PixelUnshuffle, PReLU, convert, revert

__all__ = [
    "ChannelShuffle",
    "PReLU",
    "PixelShuffle",
    "PixelUnshuffle",
    "channel_shuffle",
    "channel_unshuffle",
    "convert",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prelu",
    "revert",
    "transpose",
]

# So that to_static treats them as it does Paddle's own: it calls them, and never translates their code.
for _layer in (ChannelShuffle, PReLU, PixelShuffle, PixelUnshuffle):
    _layer.__module__ = __name__  # pickled models name it
    _paddle.jit.marker.unified(_layer, for_ast=False)
    _paddle.jit.marker.unified(_layer.forward)
for _function in (channel_shuffle, channel_unshuffle, pixel_shuffle, pixel_unshuffle, prelu, transpose):
    _paddle.jit.marker.unified(_function)
_paddle.framework.core.eval_frame_skip_file_prefix((f"{_Path(__file__).parents[1]}/",))
