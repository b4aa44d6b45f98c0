from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from . import _core, _steps
from ._call import Call

Array = TypeVar("Array")


class Chain(Generic[Array]):
    """Reshapes, transposes, shuffles and at most one PReLU of `x`, to run in one pass over memory.

    Each step is added to this chain, which it returns. The arrays are read when the chain runs.
    """

    def __init__(self, x: Array) -> None:
        self._x = x
        self._shape = Call("Chain", x).source.shape
        self._steps: list[_core.Step] = []
        self._slope: tuple[int, Any, str, str] | None = None  # its place among the steps, and its arguments

    def _add(self, step: _core.Step) -> "Chain[Array]":
        self._shape = _core.output_shape(Call("Chain", self._x).source, [*self._steps, step])
        self._steps.append(step)
        return self

    def reshape(self, shape: Sequence[int] | int) -> "Chain[Array]":
        """One extent may be -1."""
        return self._add(_steps.reshape(shape))

    def transpose(self, perm: Sequence[int] | None = None) -> "Chain[Array]":
        return self._add(_steps.transpose(perm, lambda: len(self._shape)))

    def channel_shuffle(self, groups: int, *, layout: str = "nchw") -> "Chain[Array]":
        return self._add(_steps.channel_shuffle("channel_shuffle", groups, layout))

    def channel_unshuffle(self, groups: int, *, layout: str = "nchw") -> "Chain[Array]":
        return self._add(_steps.channel_shuffle("channel_unshuffle", groups, layout))

    def pixel_shuffle(self, factor: int, *, layout: str = "nchw", order: str = "crd") -> "Chain[Array]":
        return self._add(_steps.pixel_shuffle("pixel_shuffle", factor, layout, order))

    def pixel_unshuffle(self, factor: int, *, layout: str = "nchw", order: str = "crd") -> "Chain[Array]":
        return self._add(_steps.pixel_shuffle("pixel_unshuffle", factor, layout, order))

    def prelu(self, slope: Any, *, mode: str = "channel", layout: str = "nchw") -> "Chain[Array]":
        self._add(_steps.prelu("prelu", Call("prelu", self._x).view("slope", slope), mode, layout))
        self._slope = (len(self._steps) - 1, slope, mode, layout)
        return self

    def run(self, out: Array | None = None) -> Array:
        """Raises ValueError, naming the step to cut at, if the chain is no single strided pass."""
        call = Call("Chain", self._x)
        steps, slope = list(self._steps), None
        if self._slope is not None:
            # Viewed anew, as the array may have been given other memory since.
            place, array, mode, layout = self._slope
            slope = call.view("slope", array)
            steps[place] = _steps.prelu("prelu", slope, mode, layout)
        result: Array = call.run(steps, out, slope)
        return result

    def describe(self) -> str:
        """The kernel, the loops and the blocking, for a dense output."""
        call = Call("Chain", self._x)
        return _core.describe(call.source, self._steps, call.stream)
