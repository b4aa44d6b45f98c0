"""Transpose, channel shuffle, pixel shuffle and PReLU, at the speed of a copy.

Each function takes arrays of NumPy, PyTorch, CuPy or Paddle without copying them, and returns an array of its
input's library and device, or `out`. CUDA work is queued on that library's current stream. Wrong arguments
raise ValueError or TypeError. `riffle.torch` adds autograd.
"""

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeVar

from . import _core, _libraries
from ._chain import Chain
from ._core import run as _run

__all__ = [
    "Chain",
    "__version__",
    "backends",
    "channel_shuffle",
    "channel_unshuffle",
    "clear_tuning",
    "contiguous",
    "get_num_threads",
    "load_tuning",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prelu",
    "prelu_backward",
    "set_num_threads",
    "transpose",
]
__version__: str = _core.version()

_Array = TypeVar("_Array")


def contiguous(x: _Array, memory_format: Any = None) -> _Array:
    """x if it is dense and row-major, or in PyTorch's `memory_format`; otherwise a copy that is."""
    return _core.contiguous(
        x, _core.ROW_MAJOR if memory_format is None else _libraries.format_of(x, memory_format)
    )


def transpose(x: _Array, perm: Sequence[int] | None = None, *, out: _Array | None = None) -> _Array:
    """The result's axis i is x's axis perm[i]. No perm reverses the axes."""
    return _run("transpose", x, (("transpose", perm),), out)


def channel_shuffle(x: _Array, groups: int, *, layout: str = "nchw", out: _Array | None = None) -> _Array:
    """Channel i * (C / groups) + j becomes channel j * groups + i."""
    return _run("channel_shuffle", x, (("channel_shuffle", groups, layout),), out)


def channel_unshuffle(x: _Array, groups: int, *, layout: str = "nchw", out: _Array | None = None) -> _Array:
    """The inverse of channel_shuffle, and so its gradient."""
    return _run("channel_unshuffle", x, (("channel_unshuffle", groups, layout),), out)


def pixel_shuffle(
    x: _Array, factor: int, *, layout: str = "nchw", order: str = "crd", out: _Array | None = None
) -> _Array:
    """Moves channels into blocks of factor x factor pixels. "crd" is PyTorch's order, "dcr" TensorFlow's."""
    return _run("pixel_shuffle", x, (("pixel_shuffle", factor, layout, order),), out)


def pixel_unshuffle(
    x: _Array, factor: int, *, layout: str = "nchw", order: str = "crd", out: _Array | None = None
) -> _Array:
    """The inverse of pixel_shuffle, and so its gradient."""
    return _run("pixel_unshuffle", x, (("pixel_unshuffle", factor, layout, order),), out)


def prelu(
    x: _Array, slope: Any, *, mode: str = "channel", layout: str = "nchw", out: _Array | None = None
) -> _Array:
    """x where it is positive, and slope * x elsewhere. `out` may be x.

    The modes are "channel", "scalar" (or "all"), "element" and "broadcast". A plain number is a scalar slope.
    """
    return _run("prelu", x, (("prelu", slope, mode, layout),), out)


def prelu_backward(
    x: _Array, slope: Any, dy: _Array, *, mode: str = "channel", layout: str = "nchw"
) -> tuple[_Array, _Array]:
    """The gradients (dx, dslope), in one pass. dslope has the same bits on every run."""
    return _core.prelu_backward(x, ("prelu_backward", slope, mode, layout), dy)


def set_num_threads(n: int) -> None:
    """The most threads that a CPU call uses, in this whole process."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """What set_num_threads chose, or else the number of cores that the process may use.

    Until set_num_threads is called, a call on PyTorch's tensors takes PyTorch's number instead.
    """
    return _core.get_num_threads()


def load_tuning(path: str | PathLike[str]) -> None:
    """Adds the entries of a file from `riffle-bench tune`. They count from the next call on."""
    _core.load_tuning(path)


def clear_tuning() -> None:
    """Forgets every entry, those of RIFFLE_TUNING too."""
    _core.clear_tuning()


def backends() -> list[str]:
    """Those of "cpu", "cuda" and "opencl" that are built, and have a driver and a device."""
    return [name for code, name in enumerate(("cpu", "cuda", "opencl")) if _core.has_backend(code)]
