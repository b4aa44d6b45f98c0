"""The steps as PyTorch's own operators, which every mode, transform, compiler and exporter understands.

The shapes may be symbolic, and torch.compile traces all of this.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .._chain import Step, Steps
from .._core import CHANNELS_LAST, KEPT, LIKE_INPUT, ROW_MAJOR
from .._pieces import CONVERSIONS, MODES, PLANAR, pieces, sliced, slope_shape, undone
from ._conversions import convert


def with_tensor_slope(x: Tensor, step: Step) -> Step:
    """A plain number becomes a tensor."""
    return (step[0], x.new_full((), step[1]), "scalar", step[3]) if type(step[1]) in (int, float) else step


def _prelu(x: Tensor, slope: Tensor, mode: str, layout: str) -> Tensor:
    mode, planar = MODES[mode.lower()], PLANAR[layout.lower()]
    if mode == "scalar" or slope.numel() == 1 or (mode == "channel" and planar):
        return F.prelu(x, slope if slope.dim() == 1 else slope.reshape(-1))
    # PyTorch's slopes run along axis 1.
    if mode == "channel":
        return F.prelu(x.transpose(1, -1), slope.reshape(-1)).transpose(1, -1)
    return F.prelu(x.reshape(1, x.numel()), slope.expand(x.shape).reshape(-1)).reshape(x.shape)


def prelu_gradients(x: Tensor, slope: Tensor, dy: Tensor, mode: str, layout: str) -> tuple[Tensor, Tensor]:
    shape, positive = slope_shape(x.dim(), slope.shape, mode, layout), x > 0
    dx = torch.where(positive, dy, slope.reshape(shape) * dy)
    return dx, torch.where(positive, 0, x * dy).sum_to_size(shape).reshape(slope.shape)


def _is_native(step: Step) -> bool:
    """Whether it is one of PyTorch's own pixel shuffles."""
    return bool(step[0].startswith("pixel") and step[2].lower() == "nchw" and step[3].lower() == "crd")


def _slice(x: Tensor, axis: int, *bounds: int | None) -> Tensor:
    """PyTorch's own slices only go forwards."""
    first, count, step = sliced(x.shape[axis], *bounds)
    if count <= 1:
        return x.narrow(axis, first if count == 1 else 0, count)
    last = first + (count - 1) * step
    wanted = slice(first, last + 1, step) if step > 0 else slice(last, first + 1, -step)
    view = x[(*[slice(None)] * (axis % x.dim()), wanted)]
    return view if step > 0 else view.flip(axis)


def _pad(x: Tensor, axis: int, before: int, after: int, value: float) -> Tensor:
    """F.pad lacks some types."""
    shape = list(x.shape)
    shape[axis] = before + after
    padding = x.new_full(shape, value)
    return torch.cat([padding.narrow(axis, 0, before), x, padding.narrow(axis, before, after)], axis)


def _pack_channels(x: Tensor, block: int) -> Tensor:
    padded = _pad(x, 1, 0, -x.shape[1] % block, 0)
    return torch.unflatten(padded, 1, (padded.shape[1] // block, block)).movedim(2, -1)


def _unpack_channels(x: Tensor, channels: int) -> Tensor:
    return x.movedim(-1, 2).flatten(1, 2).narrow(1, 0, channels).clone()


# Each gives memory of its own.
COMPOSITE: dict[str, Callable[..., Tensor]] = {
    "pad": _pad,
    "concat": lambda x, axis, others: torch.cat([x, *others], axis),
    "pack_channels": _pack_channels,
    "unpack_channels": _unpack_channels,
}


def apply(x: Tensor, step: Step) -> Tensor:
    """The result has any strides. Only a reshape, a transposition or a slice may give a view of x."""
    if step[0] in CONVERSIONS:
        return convert(x, *step)
    if step[0] in COMPOSITE:
        return COMPOSITE[step[0]](x, *step[1:])
    if step[0] == "flip":
        return x.flip(step[1])
    if step[0] == "slice":
        return _slice(x, *step[1:])
    if step[0] == "prelu":
        return _prelu(x, *with_tensor_slope(x, step)[1:])
    if _is_native(step):
        return (F.pixel_shuffle if step[0] == "pixel_shuffle" else F.pixel_unshuffle)(x, step[1])
    split, perm, shape = pieces(x.shape, step)
    if step[0] == "reshape":
        return x.reshape(shape)
    if step[0] == "transpose":
        return x.permute(perm)
    pieced = x.reshape(split).permute(perm)
    if step[0].startswith("channel") and PLANAR[step[2].lower()] and x.dim() > 2 and x.stride(1) == 1:
        # Straight into channels_last, so that `finish` need not copy it again.
        order = [0, *range(3, len(split)), 1, 2]
        return pieced.permute(order).clone(memory_format=torch.contiguous_format).flatten(-2).movedim(-1, 1)
    return pieced.clone(memory_format=torch.contiguous_format).reshape(shape)


def _resolve(x: Tensor, steps: Steps, format: int) -> int:
    """As in python/format.cpp."""
    if format != KEPT:
        return format
    format = LIKE_INPUT
    for step in steps:
        if step[0] in ("reshape", "transpose"):
            return ROW_MAJOR
        if step[0].startswith("pixel"):
            if not (PLANAR[step[2].lower()] and x.dim() == 4 and x.stride(1) == 1 and x.stride(2) > 1):
                return ROW_MAJOR
            format = CHANNELS_LAST
    return format


def _axis_order(x: Tensor, rank: int, format: int) -> list[int]:
    """The result's axes as they lie in memory, the outermost first."""
    if format == CHANNELS_LAST:
        return [0, *range(2, rank), 1]
    order = list(range(rank))
    if format == LIKE_INPUT and not any(x.stride(axis) == 0 and x.shape[axis] > 1 for axis in order):
        for i in range(1, rank):  # an insertion sort, as sorted() takes no symbolic strides
            while i > 0 and x.stride(order[i - 1]) < x.stride(order[i]):
                order[i - 1], order[i] = order[i], order[i - 1]
                i -= 1
    return order


def finish(x: Tensor, steps: Steps, y: Tensor, format: int) -> Tensor:
    """Gives y, the result of x's steps, the strides that Riffle's would have, and memory of its own."""
    if y.layout != torch.strided or y.is_nested:
        return y
    is_view = all(step[0] in ("reshape", "transpose", "slice") for step in steps)
    format = ROW_MAJOR if x.is_contiguous() and format == LIKE_INPUT else _resolve(x, steps, format)
    order = _axis_order(x, y.dim(), format)
    if order == list(range(y.dim())):
        return y.clone(memory_format=torch.contiguous_format) if is_view else y.contiguous()
    if not is_view and y.permute(order).is_contiguous():
        return y
    return y.permute(order).clone(memory_format=torch.contiguous_format).permute(undone(order))


def run(x: Tensor, steps: Steps, format: int) -> Tensor:
    y = x
    for step in steps:
        y = apply(y, step)
    return finish(x, steps, y, format)
