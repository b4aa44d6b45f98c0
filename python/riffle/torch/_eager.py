"""Runs steps in eager mode. python/stand_in.h decides whose kernels do it, and calls the helpers here."""

import functools
import itertools
import sys
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx import Proxy

from .. import _core, _libraries, _pieces
from .._chain import Step, Steps
from . import _compiled, _standard

# Each is true while something wants to see PyTorch's operators run.
has_function_mode = torch._C._is_torch_function_mode_enabled
WATCHERS = (
    torch._C._len_torch_dispatch_stack,
    torch._C._are_functorch_transforms_active,
    *([torch._C._is_tracing] if hasattr(torch._C, "_is_tracing") else []),
)
is_any_autocast_enabled = torch._C._is_any_autocast_enabled
HAS_NAMED_TENSORS = hasattr(Tensor, "has_names")

stand_in = _core.StandIn(_libraries.library_of(Tensor), sys.modules[__name__])
run_eagerly = stand_in.function


def run(x: Tensor, steps: Steps, format: int) -> Tensor:
    """What every function and chain of riffle.torch does. The functions spell it out, which saves 50 ns."""
    return (_compiled.run if is_dynamo_compiling() else run_eagerly)(x, steps, format)


def run_in_pytorch(x: Any, steps: Steps, format: int) -> Any:
    if isinstance(x, Proxy):
        return x.tracer.create_proxy("call_function", run, (x, steps, format), {})
    x, steps = checked(x, steps)
    return _standard.run(x, steps, format)


def checked(x: Tensor, steps: Steps) -> tuple[Tensor, Steps]:
    """Raises what the kernels' call would, for tensors of any kind. Gives the arguments after autocast."""
    name = steps[0][0] if len(steps) == 1 else "Chain"
    if not isinstance(x, Tensor):
        raise TypeError(f"{name}: x is a {type(x).__name__}; expected a PyTorch tensor")
    for step in steps:
        for i, other in enumerate(step[2] if step[0] == "concat" else (), 2):
            check_like("concat", f"input {i}", other, x)
    if any(step[0] in _pieces.CONVERSIONS for step in steps):
        for step in steps:
            _check_arrays(x, step)
    elif any(step[0].startswith("prelu") for step in steps):
        steps = tuple(_standard.with_tensor_slope(x, step) if step[0] == "prelu" else step for step in steps)
        if is_any_autocast_enabled():
            x, steps = autocast(x, steps)
        for step in steps:
            if step[0].startswith("prelu"):
                check_like(step[0], "slope", step[1], x)
    stand_in.check(x, steps)
    return x, steps


def _check_arrays(x: Tensor, step: Step) -> None:
    """In a chain that converts, their types are for the planner to check."""
    if step[0] == "prelu" and type(step[1]) not in (int, float):
        _check_device("prelu", "slope", step[1], x)
    for parameter in step[2:4] if step[0] in _pieces.CONVERSIONS else ():
        if parameter is not None and not isinstance(parameter, (float, tuple)):
            _check_device(step[0], "a parameter", parameter, x)


def _check_device(name: str, argument: str, tensor: object, x: Tensor) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name}: {argument} is a {type(tensor).__name__}; expected a PyTorch tensor")
    if tensor.device != x.device:
        raise ValueError(f"{name}: {argument} is on {tensor.device}, and x is on {x.device}")


def check_like(name: str, argument: str, tensor: Tensor, x: Tensor) -> None:
    _check_device(name, argument, tensor, x)
    if tensor.dtype != x.dtype:
        raise TypeError(f"{name}: {argument} has type {tensor.dtype}; expected x's, {x.dtype}")


def autocast(x: Tensor, steps: Steps) -> tuple[Tensor, Steps]:
    """Casts x and the slopes as PyTorch's prelu does, and with x the other inputs of a concat."""
    device = x.device.type
    if not (torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)):
        return x, steps
    dtype = torch.get_autocast_dtype(device)

    def cast(value: Any) -> Any:
        eligible = isinstance(value, Tensor) and value.is_floating_point() and value.dtype != torch.float64
        return value.to(dtype) if eligible else value

    def cast_step(step: Step) -> Step:
        if step[0] == "concat":
            return "concat", step[1], tuple(map(cast, step[2]))
        return ("prelu", cast(step[1]), *step[2:]) if step[0] == "prelu" else step

    return cast(x), tuple(map(cast_step, steps))


def keeps_channels_last(like: Tensor, name: str) -> bool:
    """Whether PyTorch's shuffle of this name does, on that tensor's device."""
    x = torch.empty(2, 8, 4, 4, dtype=torch.float32, device=like.device, memory_format=torch.channels_last)
    return not getattr(torch, name)(x, 2).is_contiguous()


def copy_like(x: Tensor, dy: Tensor) -> Tensor:
    """dy, with x's order of axes."""
    copy = torch.empty_like(x)
    return _core.run("prelu_backward", dy, (), copy) if 1 in dy.stride() else copy.copy_(dy)


def gradients(x: Tensor, slope: Tensor, dy: Tensor, mode: str, layout: str, *wanted: bool) -> tuple[Any, Any]:
    """dx and dslope. One that is not wanted may be None."""
    if not is_dynamo_compiling():
        both = stand_in.gradients(x, ("prelu_backward", slope, mode, layout), dy, *wanted)
        if both is not None:
            return both
    return _standard.prelu_gradients(x, slope, dy, mode, layout)


# These are applied only outside every transform and forward mode, so backward is all that they need. It goes
# through the same decision as any call, and so can itself be differentiated, batched or compiled.


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, steps: Steps, format: int) -> Tensor:
        ctx.inverse = _pieces.inverse(x.shape, steps)
        return _core.run("riffle.torch", x, steps, None, format)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        return run(dy, ctx.inverse, _core.KEPT) if ctx.inverse else dy, None, None


class _Prelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor, step: Step, format: int) -> Tensor:
        ctx.save_for_backward(x, slope)
        ctx.options = step[2:]
        return _core.run("riffle.torch", x, (step,), None, format)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        x, slope = ctx.saved_tensors
        return *gradients(x, slope, dy, *ctx.options, *ctx.needs_input_grad[:2]), None, None


class _Interleave(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Any:
        return stand_in.interleave(a, b)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        return dy[:, 0::2], dy[:, 1::2]


record_interleave = _Interleave.apply


def _kind_of(step: Step) -> str:
    if step[0] in _pieces.CONVERSIONS or step[0] in _standard.COMPOSITE:
        return "composite"
    return str(step[0]) if step[0] in ("prelu", "slice") else "permutation"


def record(x: Tensor, steps: Steps, format: int) -> Tensor:
    """Runs valid steps under autograd.

    A PReLU is a pass of its own, as its gradients need its input. A slice is PyTorch's view, which the next
    pass reads, and the steps that pad, join or convert are PyTorch's operators.
    """
    kind = None
    for kind, group in itertools.groupby(steps, _kind_of):
        if kind == "prelu":
            for step in group:
                step = _standard.with_tensor_slope(x, step)
                x = _Prelu.apply(x, step[1], step, format)
        elif kind != "permutation":
            x = functools.reduce(_standard.apply, group, x)
        else:
            x = _Move.apply(x, tuple(group), format)
    is_final = kind in ("prelu", "permutation") or (kind == "composite" and x.is_contiguous())
    return x if is_final else _Move.apply(x, (), format)
