"""Transpose, channel shuffle, pixel shuffle and PReLU, at the speed of a copy.

Each function takes arrays of NumPy, PyTorch, CuPy or Paddle without copying them, and returns an array of its
input's library and device, or `out`. CUDA work is queued on that library's current stream. Wrong arguments
raise ValueError or TypeError. `riffle.torch` adds autograd.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from . import _call, _core, _steps
from ._call import Call as _Call
from ._chain import Chain

__all__ = [
    "Chain",
    "__version__",
    "backends",
    "channel_shuffle",
    "channel_unshuffle",
    "get_num_threads",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prelu",
    "prelu_backward",
    "set_num_threads",
    "transpose",
]
__version__: str = _core.version()

_Array = TypeVar("_Array")


def _move(name: str, x: _Array, step: _core.Step, out: _Array | None) -> _Array:
    result: _Array | None = _core.run_quickly(x, step, None, out, _call.threads)
    return _Call(name, x).run((step,), out) if result is None else result


def transpose(x: _Array, perm: Sequence[int] | None = None, *, out: _Array | None = None) -> _Array:
    """The result's axis i is x's axis perm[i]. No perm reverses the axes."""
    return _move("transpose", x, _steps.transpose(perm, lambda: len(_Call("transpose", x).source.shape)), out)


def channel_shuffle(x: _Array, groups: int, *, layout: str = "nchw", out: _Array | None = None) -> _Array:
    """Channel i * (C / groups) + j becomes channel j * groups + i."""
    return _move("channel_shuffle", x, _steps.channel_shuffle("channel_shuffle", groups, layout), out)


def channel_unshuffle(x: _Array, groups: int, *, layout: str = "nchw", out: _Array | None = None) -> _Array:
    """The inverse of channel_shuffle, and so its gradient."""
    return _move("channel_unshuffle", x, _steps.channel_shuffle("channel_unshuffle", groups, layout), out)


def pixel_shuffle(
    x: _Array, factor: int, *, layout: str = "nchw", order: str = "crd", out: _Array | None = None
) -> _Array:
    """Moves channels into blocks of factor x factor pixels. "crd" is PyTorch's order, "dcr" TensorFlow's."""
    return _move("pixel_shuffle", x, _steps.pixel_shuffle("pixel_shuffle", factor, layout, order), out)


def pixel_unshuffle(
    x: _Array, factor: int, *, layout: str = "nchw", order: str = "crd", out: _Array | None = None
) -> _Array:
    """The inverse of pixel_shuffle, and so its gradient."""
    return _move("pixel_unshuffle", x, _steps.pixel_shuffle("pixel_unshuffle", factor, layout, order), out)


def prelu(
    x: _Array, slope: Any, *, mode: str = "channel", layout: str = "nchw", out: _Array | None = None
) -> _Array:
    """x where it is positive, and slope * x elsewhere. `out` may be x.

    The modes are "channel", "scalar" (or "all"), "element" and "broadcast".
    """
    step = _steps.prelu_for_any_slope("prelu", mode, layout)
    result: _Array = _core.run_quickly(x, step, slope, out, _call.threads)
    if result is None:
        call = _Call("prelu", x)
        slopes = call.view("slope", slope)
        result = call.run((_steps.prelu("prelu", slopes, mode, layout),), out, slopes)
    return result


def prelu_backward(
    x: _Array, slope: Any, dy: _Array, *, mode: str = "channel", layout: str = "nchw"
) -> tuple[_Array, _Array]:
    """The gradients (dx, dslope), in one pass. dslope has the same bits on every run."""
    call = _Call("prelu_backward", x)
    slopes = call.view("slope", slope)
    step = _steps.prelu("prelu_backward", slopes, mode, layout)
    dx = call.empty(_core.output_shape(call.source, (step,)))
    dslope = call.empty(slopes.shape)
    call.run_backward(step, slopes, dy, dx, dslope)
    return dx, dslope


def set_num_threads(n: int) -> None:
    """The most threads that a CPU call uses, in this whole process."""
    count = _steps.integer("set_num_threads", "n", n)
    if not 1 <= count < 1 << 31:
        raise ValueError(f"set_num_threads: n is {count}; expected 1 or more, below 2^31")
    _call.threads = count


def get_num_threads() -> int:
    """What set_num_threads chose, or else the number of cores that the process may use."""
    return _call.threads or _core.usable_cores()


def backends() -> list[str]:
    """Those of "cpu", "cuda" and "opencl" that are built, and have a driver and a device."""
    return [name for code, name in enumerate(("cpu", "cuda", "opencl")) if _core.has_backend(code)]
