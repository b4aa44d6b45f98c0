"""Cases that convert, pad, crop or concatenate: in Riffle, and in PyTorch's operators."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import riffle

from .cases import CONVERSIONS, Step
from .problem import DTYPES, Contender, Problem
from .pytorch import compile_for_one_shape, prelu_of, riffle_arguments

Operation = Callable[[Tensor], Tensor]

# A case has no numbers, so these stand in.
_FACTORS = (0.0584, 0.571, 5.74, 0.9)
_OFFSETS = (3.0, 17.0, -5.0, 104.0)


def parameters(step: Step) -> tuple[list[float], list[float]]:
    """A conversion's factors and offsets. An absent term is empty."""
    count = step.shape[step.axis] if "axis" in step.options else 1
    factors, offsets = ([*itertools.islice(itertools.cycle(each), count)] for each in (_FACTORS, _OFFSETS))
    if step.op == "cast":
        terms = step.options.get("terms", "")
        return factors if "scale" in terms else [], offsets if "shift" in terms else []
    return factors, [] if step.op == "quantize" and step.options["type"].startswith("f8") else offsets


def is_close(found: Tensor, expected: Tensor) -> bool:
    """Within a step of an integer or of fp8."""
    is_integer = not expected.dtype.is_floating_point
    relative = 0 if is_integer else 0.13 if expected.element_size() == 1 else 0.01
    return torch.allclose(
        found.float().reshape(expected.shape), expected.float(), relative, 1 if is_integer else 0.01
    )


def _add_conversion(chain: riffle.Chain[Tensor], step: Step) -> None:
    factors, offsets = parameters(step)
    dtype, axis = step.options["type"], int(step.options.get("axis", 1))
    if step.op == "cast":
        chain.cast(dtype, scale=factors or None, shift=offsets or None, axis=axis)
    elif step.op == "normalize":
        chain.normalize(dtype, offsets, factors, axis=axis)
    else:
        getattr(chain, step.op)(dtype, factors, offsets or 0, axis=axis)


def ours(p: Problem) -> Contender:
    joins = p.first.op == "concat"
    chain = riffle.Chain.concat(p.x.unbind(), p.first.axis) if joins else riffle.Chain(p.x)
    for step in p.case.steps[1 if joins else 0 :]:
        if step.op in CONVERSIONS:
            _add_conversion(chain, step)
        elif step.op == "flip":
            chain.flip(step.axis)
        elif step.op == "slice":
            chain.slice(step.axis, step.kept.start, step.kept.stop, step.kept.step)
        elif step.op == "pad":
            chain.pad(step.axis, *step.padding, int(step.options.get("value", 0)))
        elif step.op.endswith("pack_channels"):
            getattr(chain, step.op)(int(step.options.get("block") or step.options["channels"]))
        else:
            argument, options = riffle_arguments(step, p.slope)
            getattr(chain, step.op)(argument, **options)
    return p.rotating(lambda x, out: chain(x.unbind() if joins else x, out=out))


def _conversion(step: Step, device: str) -> Operation:
    dtype, op = DTYPES[step.options["type"]], step.op
    along = [-1, *[1] * (len(step.shape) - 1 - step.axis)] if "axis" in step.options else [1]
    factor, offset = (
        torch.tensor(each, device=device).view(along) if each else None for each in parameters(step)
    )
    limits: Any = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    low, high, is_integer = limits.min, limits.max, not dtype.is_floating_point

    def convert(x: Tensor) -> Tensor:
        if factor is not None or offset is not None or is_integer:
            x = x.float()
        if op in ("normalize", "dequantize") and offset is not None:
            x = x - offset
        if factor is not None:
            x = x / factor if op in ("normalize", "quantize") else x * factor
        if op in ("cast", "quantize") and offset is not None:
            x = (x.round() if op == "quantize" else x) + offset
        if is_integer and op != "quantize":
            x = x.round()
        return (x.clamp(low, high) if is_integer or dtype.itemsize == 1 else x).to(dtype)

    return convert


def _padding(rank: int, axis: int, amounts: tuple[int, int]) -> list[int]:
    return [0, 0] * (rank - 1 - axis) + [*amounts]


def _operation(p: Problem, step: Step) -> Operation:
    """All but the tensor's own work is done beforehand, so that it is not timed."""
    rank, result = len(step.shape), step.result_shape
    if step.op in CONVERSIONS:
        return _conversion(step, p.device)
    if step.op == "prelu":
        return lambda x: prelu_of(step, x, p.slope)
    if step.op == "pack_channels":
        spare = _padding(rank, 1, (0, result[1] * result[-1] - step.shape[1]))
        return lambda x: F.pad(x, spare).unflatten(1, (result[1], result[-1])).movedim(2, -1)
    if step.op == "unpack_channels":
        return lambda x: x.movedim(-1, 2).flatten(1, 2)[:, : result[1]]
    if "axis" not in step.options:
        split, perm, shape = step.pieces()
        return lambda x: x.reshape(split).permute(perm).reshape(shape)
    axis, value = step.axis, int(step.options.get("value", 0))
    kept, padding = (*[slice(None)] * axis, step.kept), _padding(rank, axis, step.padding)
    operations: dict[str, Operation] = {
        "flip": lambda x: x.flip(axis),
        "slice": lambda x: x[kept],
        "pad": lambda x: F.pad(x, padding, value=value),
        "concat": lambda x: torch.cat(x.unbind(), axis),
    }
    return operations[step.op]


def _in_pytorch(p: Problem) -> Operation:
    operations = [_operation(p, step) for step in p.case.steps]

    def run(x: Tensor) -> Tensor:
        for operation in operations:
            x = operation(x)
        return x.contiguous()

    return run


def eager(p: Problem) -> Iterator[Contender]:
    run = _in_pytorch(p)
    yield p.rotating(lambda x, _: run(x))


def compiled(p: Problem) -> Iterator[Contender]:
    run = compile_for_one_shape(_in_pytorch(p))
    yield p.rotating(lambda x, _: run(x))
