"""The stand-ins for paddle.nn's layers. Each is the original, unless Riffle takes the call."""

import math
from typing import Any, TypeVar

import paddle
from paddle import Tensor, nn

from .._chain import Step
from ._eager import is_plain, run_kernel

Model = TypeVar("Model", bound=nn.Layer)

# After a convolution, a call through Python costs 30 to 70 microseconds. From these numbers of elements the
# kernels win that back, with Paddle 3.3 on Zen 5. Where Paddle's inner loop is a copy, that takes longest.
_LEAST_ELEMENTS = {
    "prelu": {"nchw": 48 << 10, "nhwc": 48 << 10},
    "pixel_shuffle": {"nchw": 128 << 10, "nhwc": 512 << 10},
    "pixel_unshuffle": {"nchw": 1 << 20, "nhwc": 64 << 10},
    "channel_shuffle": {"nchw": 2 << 20, "nhwc": 64 << 10},
}
# Those of Paddle's CPU kernels.
_TYPES = (paddle.float32, paddle.float64)
_LAYOUTS = {
    **dict.fromkeys(("NC", "NCL", "NCHW", "NCDHW"), "nchw"),
    **dict.fromkeys(("NLC", "NHWC", "NDHWC"), "nhwc"),
}


def _is_plain_on_cpu(x: Any) -> bool:
    return x.dtype in _TYPES and is_plain(x) and x.is_contiguous() and x.place.is_cpu_place()


def _offer(x: Any, step: Step, layout: str | None) -> Any:
    """None if the call is Paddle's: it does not pay, or Paddle should refuse it in its own words."""
    if not (paddle.in_dynamic_mode() and isinstance(x, Tensor) and layout):
        return None
    if math.prod(x.shape) < _LEAST_ELEMENTS[step[0]][layout] or not _is_plain_on_cpu(x):
        return None
    if not (step[1].ndim <= 1 and _is_plain_on_cpu(step[1]) if step[0] == "prelu" else x.ndim == 4):
        return None
    try:
        return run_kernel(x, step)
    except (TypeError, ValueError):
        return None


class PReLU(nn.PReLU):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        layout = _LAYOUTS.get(self._data_format)
        y = _offer(x, ("prelu", self._weight, "channel", layout), layout)
        return nn.PReLU.forward(self, x) if y is None else y


class PixelShuffle(nn.PixelShuffle):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        layout = _LAYOUTS.get(self._data_format)
        y = _offer(x, ("pixel_shuffle", self._upscale_factor, layout, "crd"), layout)
        return nn.PixelShuffle.forward(self, x) if y is None else y


class PixelUnshuffle(nn.PixelUnshuffle):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        layout = _LAYOUTS.get(self._data_format)
        y = _offer(x, ("pixel_unshuffle", self._downscale_factor, layout, "crd"), layout)
        return nn.PixelUnshuffle.forward(self, x) if y is None else y


class ChannelShuffle(nn.ChannelShuffle):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        layout = _LAYOUTS.get(self._data_format)
        y = _offer(x, ("channel_shuffle", self._groups, layout), layout)
        return nn.ChannelShuffle.forward(self, x) if y is None else y


_ORIGINALS: dict[type, type] = {
    stand_in: stand_in.__bases__[0] for stand_in in (PReLU, PixelShuffle, PixelUnshuffle, ChannelShuffle)
}
_STAND_INS = {original: stand_in for stand_in, original in _ORIGINALS.items()}


def _change_classes(function: str, model: Any, changes: dict[type, type]) -> None:
    if not isinstance(model, nn.Layer):
        raise TypeError(f"{function}: model is a {type(model).__name__}; expected a paddle.nn.Layer")
    for layer in model.sublayers(include_self=True):
        if type(layer) in changes:
            layer.__class__ = changes[type(layer)]


def convert(model: Model) -> Model:
    """Makes the model use Riffle wherever that is faster, in place, and returns it.

    The state_dict, the parameters and the hooks stay as they are. Subclasses of the layers are left alone.
    """
    _change_classes("convert", model, _STAND_INS)
    return model


def revert(model: Model) -> Model:
    """Turns each of Riffle's layers into the one that it stands in for, in place. Returns the model."""
    _change_classes("revert", model, _ORIGINALS)
    return model
