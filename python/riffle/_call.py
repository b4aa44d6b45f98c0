"""One call: its arrays as views, all on the first one's device."""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._libraries import Library, library_of

threads = 0  # what set_num_threads chose; 0: all cores


class Call:
    __slots__ = ("library", "name", "source", "stream", "threads", "x")

    def __init__(self, name: str, x: Any) -> None:
        self.name = name
        self.x = x
        self.threads = threads
        self.library, self.source = self._open("x", x)
        self.stream = self.library.stream(x) if self.source.gpu >= 0 else 0

    def _open(self, argument: str, array: Any, stream: int | None = None) -> tuple[Library, _core.View]:
        try:
            library = library_of(type(array))  # type: ignore[arg-type, unused-ignore]
            return library, library.view(array, stream)
        except (TypeError, ValueError, BufferError, RuntimeError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.name}: {argument} cannot be used: {error}") from None

    def view(self, argument: str, array: Any) -> _core.View:
        library, view = self._open(argument, array)
        if view.gpu != self.source.gpu:
            here, there = (f"cuda:{v.gpu}" if v.gpu >= 0 else "the CPU" for v in (view, self.source))
            raise ValueError(f"{self.name}: {argument} is on {here}, and x is on {there}")
        if library is not self.library:
            return self._open(argument, array, self.stream)[1] if view.gpu >= 0 else view
        # Riffle's types do not tell the kinds of fp8, say, apart.
        if getattr(array, "dtype", None) != getattr(self.x, "dtype", None):
            raise TypeError(f"{self.name}: {argument} has type {array.dtype}; expected x's, {self.x.dtype}")
        return view

    def _target(self, argument: str, array: Any) -> _core.View:
        view = self.view(argument, array)
        if not view.writable:
            raise ValueError(f"{self.name}: {argument} is read-only")
        return view

    def empty(self, shape: Sequence[int]) -> Any:
        return self.library.empty(self.x, shape)

    def run(self, steps: Sequence[_core.Step], out: Any, slope: _core.View | None = None) -> Any:
        result = self.empty(_core.output_shape(self.source, steps)) if out is None else out
        _core.run(self.source, steps, slope, self._target("out", result), self.stream, self.threads)
        if out is not None:
            library_of(type(out)).mark_written(out)  # type: ignore[arg-type, unused-ignore]
        return result

    def run_backward(self, step: _core.Step, slope: _core.View, dy: Any, dx: Any, dslope: Any) -> None:
        """A gradient that is None is not computed."""
        _core.run_backward(
            self.source,
            step,
            slope,
            self.view("dy", dy),
            None if dx is None else self._target("dx", dx),
            None if dslope is None else self._target("dslope", dslope),
            lambda size: self.library.view(self.library.empty(self.x, [size], "uint8")),
            self.stream,
            self.threads,
        )
