"""The steps as Paddle's own operators, for static graphs and for tensors that Riffle cannot take."""

from typing import Any

import paddle

from .. import _pieces
from .._chain import Step


def _extents(x: Any) -> list[Any]:
    """A static graph has -1 for an extent that only a run knows."""
    return [paddle.shape(x)[axis] if extent < 0 else extent for axis, extent in enumerate(x.shape)]


def _lined_up(x: Any, slope: Any, mode: str, layout: str) -> Any:
    if isinstance(slope, (int, float)):
        return slope
    return slope.reshape(list(_pieces.slope_shape(len(x.shape), slope.shape, mode, layout)))


def apply(x: Any, step: Step) -> Any:
    if step[0] == "prelu":
        return paddle.where(x > 0, x, x * _lined_up(x, *step[1:]))
    split, perm, shape = _pieces.pieces(_extents(x), step)
    return x.transpose(perm) if step[0] == "transpose" else x.reshape(split).transpose(perm).reshape(shape)


def prelu_gradients(x: Any, slope: Any, dy: Any, mode: str, layout: str) -> tuple[Any, Any]:
    """These can be differentiated again."""
    lined_up, positive = _lined_up(x, slope, mode, layout), x > 0
    terms = paddle.where(positive, paddle.zeros_like(x), x * dy)
    extents = [1] * (len(x.shape) - len(lined_up.shape)) + list(lined_up.shape)
    summed = [axis for axis, extent in enumerate(extents) if extent == 1]
    dslope = terms.sum(summed) if summed else terms  # Paddle takes no axes for all
    return paddle.where(positive, dy, lined_up * dy), dslope.reshape(slope.shape)
