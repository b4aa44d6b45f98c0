"""How to view, allocate and order the arrays of each library. None is imported: an array brings its own."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

from . import _core

_DTYPES = {_core.dtype_name(code): code for code in range(32)}


class Library:
    """Any library that has DLPack. The subclasses know more."""

    def view(self, array: Any, stream: int | None = None) -> _core.View:
        """With `stream`, that CUDA stream also waits for the array's pending work."""
        options = {} if stream is None else {"stream": stream or 1}  # 1 is DLPack's name for stream 0
        try:
            capsule = array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            capsule = array.__dlpack__(**options)
        return _core.from_dlpack(capsule)

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        """A dense array on the same device, of the same type unless one is named."""
        if not hasattr(like, "__array_namespace__"):
            raise TypeError(f"Riffle cannot make an array of the type {type(like).__name__}: pass out")
        space = like.__array_namespace__()
        return space.empty(
            tuple(shape), dtype=like.dtype if dtype is None else getattr(space, dtype), device=like.device
        )

    def stream(self, array: Any) -> int:
        """The library's current stream on the array's CUDA device."""
        return 0

    def mark_written(self, array: Any) -> None:
        """Tells the library that an array's contents have changed."""


@functools.lru_cache(maxsize=64)
def _numpy_code(dtype: Any) -> int:
    size = dtype.itemsize
    if dtype.hasobject or size not in (1, 2, 4, 8, 16):
        raise TypeError(f"its type is {dtype}; expected plain elements of 1, 2, 4, 8 or 16 bytes")
    name = {"bool": "bool", "bfloat16": "bf16"}.get(dtype.name, f"{dtype.kind}{8 * size}")
    if dtype.isnative and name in _DTYPES:
        return _DTYPES[name]
    return _DTYPES["c128" if size == 16 else "c64" if dtype.kind == "c" else f"u{8 * size}"]  # only bits


class _NumPy(Library):
    def view(self, array: Any, stream: int | None = None) -> _core.View:
        return _core.from_numpy(array.__array_struct__, _numpy_code(array.dtype))

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        return sys.modules["numpy"].empty(shape, dtype or like.dtype)


class _Torch(Library):
    def view(self, array: Any, stream: int | None = None) -> _core.View:
        torch = sys.modules["torch"]
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError("it requires a gradient: use riffle.torch, or detach it")
        if array.is_conj() or array.is_neg():
            raise ValueError("it has a pending conjugation or negation: resolve that first")
        if stream is not None:
            return super().view(array.detach(), stream)
        return _core.from_dlpack(torch.utils.dlpack.to_dlpack(array))

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        return like.new_empty(shape, dtype=dtype and getattr(sys.modules["torch"], dtype))

    def stream(self, array: Any) -> int:
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)

    def mark_written(self, array: Any) -> None:
        sys.modules["torch"].autograd.graph.increment_version(array)


class _CuPy(Library):
    def view(self, array: Any, stream: int | None = None) -> _core.View:
        with array.device:
            return super().view(array, -1 if stream is None else stream)  # -1: no waiting

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype or like.dtype)

    def stream(self, array: Any) -> int:
        with array.device:
            return int(sys.modules["cupy"].cuda.get_current_stream().ptr)


class _Paddle(Library):
    def view(self, array: Any, stream: int | None = None) -> _core.View:
        if not array.stop_gradient:
            if sys.modules["paddle"].is_grad_enabled():
                raise ValueError("it requires a gradient: detach it")
            array = array.detach()
        return super().view(array, -1 if stream is None and array.place.is_gpu_place() else stream)

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None = None) -> Any:
        return sys.modules["paddle"].empty(shape, dtype or like.dtype, device=like.place)

    def stream(self, array: Any) -> int:
        return int(sys.modules["paddle"].device.current_stream(array.place).stream_base.raw_stream)


_KNOWN = (
    ("numpy", "ndarray", _NumPy()),
    ("numpy", "generic", _NumPy()),
    ("torch", "Tensor", _Torch()),
    ("cupy", "ndarray", _CuPy()),
    ("paddle", "Tensor", _Paddle()),
)
_OTHER = Library()


@functools.lru_cache(maxsize=64)
def library_of(kind: type) -> Library:
    for module, name, library in _KNOWN:
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            if module in ("numpy", "torch"):
                getattr(_core, f"meet_{module}")(sys.modules[module])
            return library
    if not hasattr(kind, "__dlpack__"):
        raise TypeError(f"it is a {kind.__name__}; expected an array of NumPy, PyTorch, CuPy or Paddle")
    return _OTHER
