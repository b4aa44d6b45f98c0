from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Generic, TypeVar

from . import _core, _einops
from ._libraries import as_array, name_of_type

Array = TypeVar("Array")
_Chain = TypeVar("_Chain", bound="Chain[Any]")

# An operator's name and its arguments, as python/steps.h lists them.
Step = tuple[Any, ...]
Steps = tuple[Step, ...]


def frozen(values: Any) -> Any:
    """A perm or a shape that its caller can no longer change. Anything else is left for the checks."""
    is_number = getattr(values, "ndim", None) == 0
    return tuple(values) if isinstance(values, Iterable) and not is_number else values


def _parameter(values: Any) -> Any:
    """A conversion's numbers as a float or a tuple. An array stays one."""
    if isinstance(values, (int, float, Real)):
        return float(values)
    return tuple(values) if isinstance(values, (list, tuple, range)) else values


class Chain(Generic[Array]):
    """Steps on `x`, to run in the fewest passes over memory: usually one.

    Each step is added to this chain, which it returns. The arrays are read when the chain runs. `x` may
    also be a PIL image, which is read at once.
    """

    def __init__(self, x: Array) -> None:
        self._x = as_array(x)
        self._steps: Steps = ()
        self._input_shape = self._shape = self._shape_after(())

    @classmethod
    def concat(cls: type[_Chain], arrays: Iterable[Any], axis: int) -> _Chain:
        """A chain that starts from up to 8 arrays of one type, joined along `axis`."""
        inputs = tuple(as_array(array) for array in arrays)
        if not inputs:
            raise ValueError("concat: arrays is empty; expected 1 to 8")
        return cls(inputs[0])._add("concat", axis, inputs[1:])

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the result."""
        return self._shape

    def _shape_after(self, steps: Steps) -> tuple[int, ...]:
        _einops.register(Chain)
        return _core.shape_after(self._x, steps)

    def _add(self: _Chain, *step: Any) -> _Chain:
        steps = (*self._steps, step)
        self._shape = self._shape_after(steps)
        self._steps = steps
        return self

    def reshape(self: _Chain, shape: Sequence[int] | int) -> _Chain:
        """One extent may be -1."""
        return self._add("reshape", frozen(shape))

    def transpose(self: _Chain, perm: Sequence[int] | None = None) -> _Chain:
        return self._add("transpose", frozen(perm))

    def channel_shuffle(self: _Chain, groups: int, *, layout: str = "nchw") -> _Chain:
        return self._add("channel_shuffle", groups, layout)

    def channel_unshuffle(self: _Chain, groups: int, *, layout: str = "nchw") -> _Chain:
        return self._add("channel_unshuffle", groups, layout)

    def pixel_shuffle(self: _Chain, factor: int, *, layout: str = "nchw", order: str = "crd") -> _Chain:
        return self._add("pixel_shuffle", factor, layout, order)

    def pixel_unshuffle(self: _Chain, factor: int, *, layout: str = "nchw", order: str = "crd") -> _Chain:
        return self._add("pixel_unshuffle", factor, layout, order)

    def flip(self: _Chain, axis: int) -> _Chain:
        return self._add("flip", axis)

    def slice(self: _Chain, axis: int, start: int | None, stop: int | None, step: int | None = 1) -> _Chain:
        """As `start:stop:step` along that axis."""
        return self._add("slice", axis, start, stop, step)

    def pad(self: _Chain, axis: int, before: int, after: int, value: float = 0) -> _Chain:
        """`value` has the type that the array has at this step. Later steps apply to it too."""
        return self._add("pad", axis, before, after, value)

    def pack_channels(self: _Chain, block: int) -> _Chain:
        """N,C,... to N,ceil(C/block),...,block, with zero in the spare lanes."""
        return self._add("pack_channels", block)

    def unpack_channels(self: _Chain, channels: int) -> _Chain:
        return self._add("unpack_channels", channels)

    def _convert(self: _Chain, name: str, dtype: Any, first: Any, second: Any, *options: Any) -> _Chain:
        return self._add(name, name_of_type(name, dtype), _parameter(first), _parameter(second), *options)

    def cast(
        self: _Chain,
        dtype: Any,
        *,
        scale: Any = None,
        shift: Any = None,
        axis: int = 1,
        clamp: Sequence[float] | None = None,
        rounding: str = "even",
        saturate: bool = True,
    ) -> _Chain:
        """x * scale + shift in float32, held within `clamp`.

        In every conversion a parameter is one number, or a list or array with one for each index of `axis`.
        """
        return self._convert("cast", dtype, scale, shift, axis, frozen(clamp), rounding, bool(saturate))

    def normalize(self: _Chain, dtype: Any, mean: Any, std: Any, *, axis: int = 1) -> _Chain:
        """(x - mean) / std"""
        return self._convert("normalize", dtype, mean, std, axis)

    def quantize(self: _Chain, dtype: Any, scale: Any, zero_point: Any = 0, *, axis: int = 1) -> _Chain:
        """round(x / scale) + zero_point; to fp8, x / scale."""
        return self._convert("quantize", dtype, scale, zero_point, axis)

    def dequantize(self: _Chain, dtype: Any, scale: Any, zero_point: Any = 0, *, axis: int = 1) -> _Chain:
        """(x - zero_point) * scale"""
        return self._convert("dequantize", dtype, scale, zero_point, axis)

    def prelu(self: _Chain, slope: Any, *, mode: str = "channel", layout: str = "nchw") -> _Chain:
        return self._add("prelu", slope, mode, layout)

    def rearrange(self: _Chain, pattern: str, **lengths: int) -> _Chain:
        """Adds the steps of an einops pattern. It needs einops, whose own `rearrange` gives a new chain."""
        import einops

        _einops.register(Chain)
        longer = einops.rearrange(self, pattern, **lengths)
        self._steps, self._shape = longer._steps, longer._shape
        return self

    def run(self, out: Array | None = None) -> Array:
        return _core.run_chain(self._x, self._input_shape, self._steps, out)

    def __call__(self, x: Any, *slopes: Any, out: Any = None) -> Any:
        """Runs on another array of x's shape, or after a concat on a sequence of them.

        Any other slopes are one for each PReLU.
        """
        x, steps = self._on(x, slopes)
        return _core.run_chain(x, self._input_shape, steps, out)

    def _on(self, x: Any, slopes: Sequence[Any]) -> tuple[Any, Steps]:
        steps = self._with(slopes) if slopes else self._steps
        if not steps or steps[0][0] != "concat":
            return as_array(x), steps
        _, axis, others = steps[0]
        if not isinstance(x, (list, tuple)) or len(x) != 1 + len(others):
            raise TypeError(f"Chain: x is no list of {1 + len(others)} arrays, as the chain's concat had")
        first, *given = (as_array(array) for array in x)
        for i, (array, other) in enumerate(zip(given, others, strict=True), 2):
            if (shape := tuple(getattr(array, "shape", other.shape))) != tuple(other.shape):
                raise ValueError(
                    f"Chain: input {i} has shape {shape}; expected the chain's, {tuple(other.shape)}"
                )
        return first, (("concat", axis, tuple(given)), *steps[1:])

    def _with(self, slopes: Sequence[Any]) -> Steps:
        count = sum(step[0] == "prelu" for step in self._steps)
        if len(slopes) != count:
            raise TypeError(f"Chain: got {len(slopes)} slopes; expected none, or {count}: one for each PReLU")
        given = iter(slopes)
        return tuple(
            ("prelu", next(given), *step[2:]) if step[0] == "prelu" else step for step in self._steps
        )

    def describe(self) -> str:
        """The kernel, the loops and the blocking, for a dense output. Several passes are numbered."""
        return _core.describe(self._x, self._steps)
