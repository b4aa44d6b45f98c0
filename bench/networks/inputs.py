"""Makes a network with random weights behave as a trained one does on a photograph."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Make = Callable[[], tuple[nn.Module, Tensor]]


def with_photograph(make: Make, batch: int) -> tuple[nn.Module, Tensor]:
    """The model in eval mode, and a smooth input with a little grain.

    A PReLU that branches is slowest on noise, and fastest where every sign is the same. So the neighbours
    must be alike, and the batch norms must have centred their values.
    """
    torch.manual_seed(0)
    model, noise = make()
    coarse = torch.randn(batch, noise.shape[1], *(-(-side // 8) for side in noise.shape[2:]))
    x = F.interpolate(coarse, noise.shape[2:], mode="bicubic") + noise / 20
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        model(x)
    return model.eval(), x
