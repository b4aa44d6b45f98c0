"""From Python's arguments to the planner's steps."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import SupportsIndex

from . import _core

_LAYOUTS = {"nchw": 0, "nhwc": 1}
_ORDERS = {"crd": 0, "dcr": 1}
_MODES = {"channel": 0, "scalar": 1, "all": 1, "element": 2, "broadcast": 3}


def _word(name: str, argument: str, value: str, known: Mapping[str, int]) -> int:
    if not isinstance(value, str):
        raise TypeError(f"{name}: {argument} is {value!r}; expected a string")
    code = known.get(value.lower())
    if code is None:
        raise ValueError(f"{name}: {argument} is {value!r}; expected one of {', '.join(known)}")
    return code


def integer(name: str, argument: str, value: SupportsIndex) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: {argument} has the value {value!r}; expected an integer") from None
    if not -(1 << 63) <= number < 1 << 63:
        raise ValueError(f"{name}: {argument} has the value {number}, which overflows 64 bits")
    return number


def _integers(name: str, argument: str, values: Iterable[SupportsIndex]) -> list[int]:
    try:
        items = iter(values)
    except TypeError:
        raise TypeError(f"{name}: {argument} is {values!r}; expected a sequence of integers") from None
    return [integer(name, argument, value) for value in items]


_PLAIN = frozenset((int, str))


def _remembered(make: Callable[..., _core.Step]) -> Callable[..., _core.Step]:
    """Keeps the steps that were made of plain values, which are hashable and cannot change."""
    cached = functools.lru_cache(maxsize=256)(make)
    return lambda *values: cached(*values) if _PLAIN.issuperset(map(type, values)) else make(*values)


def reshape(shape: Iterable[SupportsIndex] | int) -> _core.Step:
    return _core.reshape(_integers("reshape", "shape", [shape] if isinstance(shape, int) else shape))


@_remembered
def _permutation(*axes: SupportsIndex) -> _core.Step:
    return _core.transpose(_integers("transpose", "perm", axes))


def transpose(perm: Iterable[SupportsIndex] | None, rank: Callable[[], int]) -> _core.Step:
    if isinstance(perm, (tuple, list)) and perm:
        return _permutation(*perm)
    axes = [] if perm is None else _integers("transpose", "perm", perm)
    if perm is not None and not axes and rank() != 0:
        raise ValueError(f"transpose: perm [] has 0 axes; expected the input's rank, {rank()}")
    return _core.transpose(axes)


@_remembered
def channel_shuffle(name: str, groups: int, layout: str) -> _core.Step:
    return _core.channel_shuffle(
        name == "channel_unshuffle", integer(name, "groups", groups), _word(name, "layout", layout, _LAYOUTS)
    )


@_remembered
def pixel_shuffle(name: str, factor: int, layout: str, order: str) -> _core.Step:
    return _core.pixel_shuffle(
        name == "pixel_unshuffle",
        integer(name, "factor", factor),
        _word(name, "layout", layout, _LAYOUTS),
        _word(name, "order", order, _ORDERS),
    )


def prelu(name: str, slope: _core.View | None, mode: str, layout: str) -> _core.Step:
    return _core.prelu(
        name == "prelu_backward",
        slope,
        _word(name, "mode", mode, _MODES),
        _word(name, "layout", layout, _LAYOUTS),
    )


@_remembered
def prelu_for_any_slope(name: str, mode: str, layout: str) -> _core.Step:
    return prelu(name, None, mode, layout)
