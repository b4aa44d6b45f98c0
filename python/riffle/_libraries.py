"""The adapters of python/arrays/library.h. No library is imported: an array brings its own."""

import sys
from types import ModuleType
from typing import Any

from . import _core


class Adapter:
    """For any library that has DLPack. The subclasses know more."""

    tells_stream = False

    def capsule(self, array: Any, stream: int | None = None) -> Any:
        """With `stream`, that CUDA stream also waits for the array's pending work."""
        options = {} if stream is None else {"stream": stream or 1}  # 1 is DLPack's name for stream 0
        try:
            return array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            return array.__dlpack__(**options)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
        """A dense array on the same device, of the same type unless one is named."""
        space = self._namespace(like)
        return space.empty(
            shape, dtype=like.dtype if dtype is None else getattr(space, dtype), device=like.device
        )

    def scalar(self, like: Any, value: float) -> Any:
        return self._namespace(like).full((), value, dtype=like.dtype, device=like.device)

    def floats(self, like: Any, values: Any) -> Any:
        """A tuple of numbers, or an array of this library, as a new dense float32 array on like's device."""
        space = self._namespace(like)
        return space.asarray(values, dtype=space.float32, device=like.device, copy=True)

    def stream(self, array: Any) -> int:
        """The library's current stream on the array's CUDA device."""
        return 0

    def is_mutable(self, array: Any) -> bool:
        """Before version 1 DLPack cannot say. An array that can be indexed but not assigned to is not."""
        return hasattr(array, "__setitem__") or not hasattr(array, "__getitem__")

    def mark_written(self, array: Any) -> None:
        """Tells the library that an array's contents have changed."""

    @staticmethod
    def _namespace(like: Any) -> Any:
        if not hasattr(like, "__array_namespace__"):
            raise TypeError(f"Riffle cannot make an array of the type {type(like).__name__}: pass out")
        return like.__array_namespace__()


class _NumPy(Adapter):
    def __init__(self, numpy: ModuleType) -> None:
        self.numpy = numpy

    def element(self, dtype: Any) -> tuple[str, int]:
        """The type's name and its size, which is 0 if its bits cannot be copied."""
        return str(dtype), 0 if dtype.hasobject else dtype.itemsize

    def plain(self, array: Any) -> Any:
        """An ndarray, for a scalar or an instance of a subclass."""
        numpy = self.numpy
        if isinstance(array, numpy.generic):
            return numpy.broadcast_to(array, ())  # read-only, as the scalar is
        if getattr(array, "__dict__", None) and type(array) not in (numpy.memmap, numpy.matrix):
            raise TypeError(
                f"it is a {type(array).__name__}, which holds more than its elements: "
                "pass numpy.asarray of it to use those alone"
            )
        return numpy.asarray(array)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
        if dtype is not None and dtype.startswith(("bfloat", "float8")):
            try:
                import ml_dtypes  # noqa: F401  (it teaches NumPy these names)
            except ImportError as error:
                raise TypeError(f"NumPy has no {dtype}: install ml_dtypes") from error
        return self.numpy.empty(shape, dtype or like.dtype)

    def floats(self, like: Any, values: Any) -> Any:
        return self.numpy.array(values, "float32", order="C")

    def scalar(self, like: Any, value: float) -> Any:
        return self.numpy.array(float(value), like.dtype)


class _Torch(Adapter):
    tells_stream = True

    def __init__(self, torch: ModuleType) -> None:
        self.torch = torch
        # The allocators of torch.compile's own code take less than half the time of torch.empty.
        self.empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu
        self.empty_on_cuda = torch._C._dynamo.guards._empty_strided_cuda
        self.current_gpu = getattr(torch._C, "_cuda_getDevice", None)  # not in a build without CUDA

    def element(self, dtype: Any) -> tuple[str, int]:
        name = str(dtype).removeprefix("torch.")
        return name, 0 if name.startswith(("qint", "quint", "bits")) else dtype.itemsize

    def check_subclass(self, tensor: Any) -> None:
        if type(tensor).__torch_dispatch__ is not self.torch.Tensor.__torch_dispatch__:
            raise TypeError(
                f"it is a {type(tensor).__name__}, which is more than its memory: use riffle.torch"
            )

    def check_tangent(self, tensor: Any) -> None:
        if self.torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            raise ValueError("it has a forward-mode derivative: use riffle.torch, or detach it")

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
        return like.new_empty(shape, dtype=dtype and getattr(self.torch, dtype))

    def scalar(self, like: Any, value: float) -> Any:
        return like.new_full((), value)

    def floats(self, like: Any, values: Any) -> Any:
        return self.torch.as_tensor(values, dtype=self.torch.float32, device=like.device).contiguous()

    def stream(self, array: Any) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(array.get_device()))

    def mark_written(self, array: Any) -> None:
        self.torch.autograd.graph.increment_version(array)


class _CuPy(Adapter):
    tells_stream = True

    def __init__(self, cupy: ModuleType) -> None:
        self.cupy = cupy

    def capsule(self, array: Any, stream: int | None = None) -> Any:
        with array.device:
            return super().capsule(array, -1)  # -1: no waiting

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
        with like.device:
            return self.cupy.empty(shape, dtype or like.dtype)

    def scalar(self, like: Any, value: float) -> Any:
        with like.device:
            return self.cupy.full((), value, like.dtype)

    def floats(self, like: Any, values: Any) -> Any:
        with like.device:
            return self.cupy.array(values, "float32", order="C")

    def stream(self, array: Any) -> int:
        with array.device:
            return int(self.cupy.cuda.get_current_stream().ptr)


class _Paddle(Adapter):
    tells_stream = True

    def __init__(self, paddle: ModuleType) -> None:
        self.paddle = paddle

    def capsule(self, array: Any, stream: int | None = None) -> Any:
        if not array.stop_gradient and self.paddle.is_grad_enabled():
            raise ValueError("it requires a gradient: use riffle.paddle, or detach it")
        if not array.is_dense() or array.is_dist():
            raise ValueError("it is sparse or distributed; expected a dense tensor")
        # This and `empty` skip Paddle's Python wrappers, which take longer than a small kernel.
        return array.get_tensor()._to_dlpack()

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None = None) -> Any:
        kind = like.dtype if dtype is None else getattr(self.paddle, dtype)
        return self.paddle._C_ops.empty(list(shape), kind, like.place)

    def scalar(self, like: Any, value: float) -> Any:
        return self.paddle.full([], value, like.dtype, device=like.place)

    def floats(self, like: Any, values: Any) -> Any:
        if isinstance(values, tuple):
            return self.paddle.to_tensor(values, "float32", like.place)
        return values.astype("float32").contiguous()

    def stream(self, array: Any) -> int:
        place = self.paddle.CUDAPlace(array.place.gpu_device_id())  # current_stream takes no Tensor.place
        return int(self.paddle.device.current_stream(place).stream_base.raw_stream)

    def mark_written(self, array: Any) -> None:
        array._bump_inplace_version()


class _Jax(Adapter):
    def __init__(self, jax: ModuleType) -> None:
        pass

    def is_mutable(self, array: Any) -> bool:
        return False  # its __setitem__ only raises


# A library's module, the names of its array types, its adapter, and its class in C++.
_KNOWN = (
    ("numpy", ("ndarray", "generic"), _NumPy, _core.NumPyLibrary),
    ("torch", ("Tensor",), _Torch, _core.TorchLibrary),
    ("cupy", ("ndarray",), _CuPy, _core.Library),
    ("paddle", ("Tensor",), _Paddle, _core.Library),
    ("jax", ("Array",), _Jax, _core.Library),
)
_OTHER = _core.Library(Adapter())
_met: dict[str, _core.Library] = {}


def library_of(kind: type) -> _core.Library:
    for name, types, adapter, library in _KNOWN:
        module = sys.modules.get(name)
        if module is not None and any(issubclass(kind, getattr(module, each, ())) for each in types):
            return _met.get(name) or _met.setdefault(name, library(adapter(module)))
    if not hasattr(kind, "__dlpack__"):
        raise TypeError(f"it is a {kind.__name__}; expected an array of NumPy, PyTorch, CuPy or Paddle")
    return _OTHER


def as_array(x: Any) -> Any:
    """A PIL image's pixels, in NumPy. Anything else stays as it is."""
    pil = sys.modules.get("PIL.Image")
    if pil is None or not isinstance(x, pil.Image):
        return x
    import numpy

    return numpy.asarray(x)


def name_of_type(function: str, dtype: Any) -> str:
    """Of a name, or of a type of any of the libraries."""
    if isinstance(dtype, str):
        return dtype.lower()
    name = getattr(dtype, "__name__", None) or str(dtype).rpartition(".")[2]
    if not name.isidentifier():
        raise TypeError(
            f"{function}: dtype is {dtype!r}; expected a name such as 'f32', or an array library's type"
        )
    return name


def format_of(x: Any, memory_format: Any) -> int:
    """The core's name for a memory_format of PyTorch."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(memory_format, torch.memory_format):
        raise TypeError(f"contiguous: memory_format is {memory_format!r}; expected a torch.memory_format")
    if memory_format == torch.contiguous_format:
        return _core.ROW_MAJOR
    if memory_format == torch.preserve_format:
        raise ValueError("contiguous: memory_format is torch.preserve_format, which names no layout")
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"contiguous: x is a {type(x).__name__}; {memory_format} needs a PyTorch tensor")
    rank = 4 if memory_format == torch.channels_last else 5
    if x.dim() != rank:
        raise ValueError(f"contiguous: x has rank {x.dim()}; expected {rank} for {memory_format}")
    return _core.CHANNELS_LAST


_core.set_library_finder(library_of)
