"""The stand-ins for torch.nn's modules. Each is the original, unless Riffle takes the call.

TorchScript skips what is under `not is_scripting()`, which must therefore be a condition of its own.
Each attribute is read once, as a module's are slow to find.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.jit import is_scripting  # type: ignore[attr-defined]

from . import _compiled, _eager, _functions

offer = _eager.stand_in.module
_CHANNEL_SHUFFLE_LACKS_GRADIENT = torch.__version__ < "2.5"


def _needs_gradient(x: object) -> bool:
    """A trace must be the same with gradients on and off."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return False
    return isinstance(x, Tensor) and torch.is_grad_enabled() and x.requires_grad


class PReLU(nn.PReLU):
    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        if not is_scripting():
            y = (
                None
                if is_dynamo_compiling()
                else offer(input, (("prelu", weight, "channel", "nchw"),), False)
            )
            if y is not None:
                return y
        return F.prelu(input, weight)


class PixelShuffle(nn.PixelShuffle):
    def forward(self, input: Tensor) -> Tensor:
        factor = self.upscale_factor
        if not is_scripting():
            step = "pixel_shuffle", factor, "nchw", "crd"
            y = _compiled.shuffle(input, step) if is_dynamo_compiling() else offer(input, (step,), False)
            if y is not None:
                return y
        return F.pixel_shuffle(input, factor)


class PixelUnshuffle(nn.PixelUnshuffle):
    def forward(self, input: Tensor) -> Tensor:
        factor = self.downscale_factor
        if not is_scripting():
            step = "pixel_unshuffle", factor, "nchw", "crd"
            y = _compiled.shuffle(input, step) if is_dynamo_compiling() else offer(input, (step,), False)
            if y is not None:
                return y
        return F.pixel_unshuffle(input, factor)


class ChannelShuffle(nn.ChannelShuffle):
    def forward(self, input: Tensor) -> Tensor:
        groups = self.groups
        if not is_scripting():
            step = "channel_shuffle", groups, "nchw"
            y = None if is_dynamo_compiling() else offer(input, (step,), False)
            if y is not None:
                return y
            if _CHANNEL_SHUFFLE_LACKS_GRADIENT and _needs_gradient(input):
                return _functions.channel_shuffle(input, groups)
        return F.channel_shuffle(input, groups)
