from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from . import _core, _einops

Array = TypeVar("Array")
_Chain = TypeVar("_Chain", bound="Chain[Any]")

# An operator's name and its arguments, as python/steps.h lists them.
Step = tuple[Any, ...]
Steps = tuple[Step, ...]


def frozen(values: Any) -> Any:
    """A perm or a shape that its caller can no longer change. Anything else is left for the checks."""
    is_number = getattr(values, "ndim", None) == 0
    return tuple(values) if isinstance(values, Iterable) and not is_number else values


class Chain(Generic[Array]):
    """Steps on `x`, to run in the fewest passes over memory: usually one.

    Each step is added to this chain, which it returns. The arrays are read when the chain runs.
    """

    def __init__(self, x: Array) -> None:
        self._x = x
        self._steps: Steps = ()
        self._input_shape = self._shape = self._shape_after(())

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
        """Runs on another array of x's shape, and with other slopes if they are given, one for each PReLU."""
        return _core.run_chain(x, self._input_shape, self._with(slopes) if slopes else self._steps, out)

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
