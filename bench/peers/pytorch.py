"""Riffle, the plain copy, and PyTorch in each way that it has."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import riffle

from .cases import Case, Step
from .problem import Contender, Problem


def riffle_arguments(step: Step, slope: Tensor) -> tuple[Any, dict[str, str]]:
    options: dict[str, str] = {
        key: step.options[key] for key in ("layout", "order", "mode") if key in step.options
    }
    if step.op in ("transpose", "reshape"):
        return step.pieces()[1 if step.op == "transpose" else 2], options
    return slope if step.op == "prelu" else int(step.options.get("groups") or step.options["factor"]), options


def _riffle_call(case: Case, like: Any, slope: Any) -> Callable[[Any, Any], Any]:
    steps = [(step.op, *riffle_arguments(step, slope)) for step in case.steps]

    if len(steps) == 1 and steps[0][0] != "reshape":
        function, first = functools.partial(getattr(riffle, steps[0][0]), **steps[0][2]), steps[0][1]
        return lambda x, out: function(x, first, out=out)

    chain = riffle.Chain(like)
    for op, argument, options in steps:
        getattr(chain, op)(argument, **options)
    return lambda x, out: chain(x, out=out)


def ours(p: Problem) -> Iterator[Contender]:
    """On PyTorch's tensors, and on NumPy's views of them, which take less time to look at."""
    yield p.rotating(_riffle_call(p.case, p.x, p.slope))
    if p.device == "cpu" and p.dtype in (torch.uint8, torch.int8, torch.float16, torch.float32):
        x, out = p.x.numpy(), p.out.numpy()
        yield functools.partial(_riffle_call(p.case, x, p.slope.numpy()), x, out)


def copy(p: Problem) -> Contender:
    """Of half the input's and the output's bytes."""
    size = (p.x.nbytes + p.out.nbytes) // 2
    if p.x.nbytes != p.out.nbytes or p.x.dtype != p.out.dtype:
        p = Problem(Case("copy", "u8", [Step("transpose", {}, [size])]), p.device)
    if p.device == "cpu" and torch.get_num_threads() == 1:
        return p.rotating(lambda x, out: ctypes.memmove(out.data_ptr(), x.data_ptr(), size))
    return p.rotating(lambda x, out: out.view(-1).copy_(x.view(-1)))


def prelu_of(step: Step, x: Tensor, slope: Tensor) -> Tensor:
    """torch.prelu takes the slopes along axis 1, so other modes go through a view."""
    if step.mode == "broadcast":
        return torch.where(x > 0, x, slope * x)
    if step.mode == "element" or not step.planar:
        return F.prelu(x.reshape(-1, slope.numel()), slope.view(-1)).view(x.shape)
    return F.prelu(x, slope.view(-1))


def _by_views(p: Problem) -> Callable[[Tensor, Tensor | None], Tensor]:
    # Worked out beforehand, so that it is not timed, and torch.compile sees tensor operations alone.
    steps = [(step if step.op == "prelu" else None, *step.pieces()) for step in p.case.steps]
    slope = p.slope

    def run(x: Tensor, out: Tensor | None) -> Tensor:
        for left, (prelu, split, perm, shape) in enumerate(steps, 1 - len(steps)):
            if prelu is not None:
                x = prelu_of(prelu, x, slope)
            elif out is not None and left == 0:
                x = x.reshape(split).permute(perm)
                out.view(x.shape).copy_(x)
                return out
            else:
                x = x.reshape(split).permute(perm).reshape(shape)
        return x.contiguous()

    return run


def eager(p: Problem) -> Iterator[Contender]:
    yield p.rotating(_by_views(p))
    step = p.first
    if (
        len(p.case.steps) > 1
        or "shuffle" not in step.op
        or step.options.get("order") == "dcr"
        or p.x.dim() != 4
    ):
        return
    argument = (
        step.pieces()[0][1 if step.planar else -2] if "channel" in step.op else int(step.options["factor"])
    )
    native = torch.channel_shuffle if "channel" in step.op else getattr(torch, step.op)
    if step.planar:
        yield p.rotating(lambda x, _: native(x, argument))
    else:
        yield p.rotating(
            lambda x, _: native(x.permute(0, 3, 1, 2), argument).permute(0, 2, 3, 1).contiguous()
        )


def compile_for_one_shape(function: Callable[..., Any]) -> Callable[..., Any]:
    torch.compiler.reset()
    return torch.compile(function, dynamic=False, fullgraph=True)


def compiled(p: Problem) -> Iterator[Contender]:
    """On the CPU it writes into `out`; on a GPU, allocation is free."""
    run = _by_views(p)
    if p.device == "cpu":
        yield p.rotating(compile_for_one_shape(lambda x, out: out.copy_(run(x, None))))
    else:
        yield p.rotating(compile_for_one_shape(lambda x, _: run(x, None)))


def gradients(p: Problem, x: Tensor, dy: Tensor) -> dict[str, list[Contender]]:
    """All give dx and dslope in new tensors."""
    options = {key: p.first.options[key] for key in ("layout", "mode") if key in p.first.options}
    leaves = x.detach().requires_grad_(), p.slope.detach().requires_grad_()
    y = prelu_of(p.first, *leaves)
    slope = p.slope.view(p.first.slope_shape())

    # Autograd would first copy dy into the layout that it compiled for.
    @compile_for_one_shape
    def formula(x: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        return torch.where(x > 0, dy, slope * dy), torch.where(x > 0, 0, x * dy).sum_to_size(slope.shape)

    return {
        "riffle": [lambda: riffle.prelu_backward(x, p.slope, dy, **options)[0]],
        "pytorch": [lambda: torch.autograd.grad(y, leaves, dy, retain_graph=True)[0]],
        "torch.compile": [lambda: formula(x, dy)[0]],
    }
