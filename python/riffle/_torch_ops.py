"""Registers torch.ops.riffle: the kernels, their fake versions, autograd and autocast."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _call, _core, _steps

_library = torch.library.Library("riffle", "DEF")
ops = torch.ops.riffle
_core.meet_torch(torch)


def _define(
    schema: str, kernel: Callable[..., Any], fake: Callable[..., Any], backward: Callable[..., Any]
) -> None:
    name = schema.partition("(")[0]
    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    for device in ("CPU", "CUDA"):
        _library.impl(name, kernel, device)
    torch.library.register_fake(f"riffle::{name}", fake, lib=_library)

    def remember(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.options = [value for value in inputs if not isinstance(value, Tensor)]
        if name.startswith("prelu"):
            ctx.save_for_backward(*(value for value in inputs if isinstance(value, Tensor)))

    torch.library.register_autograd(f"riffle::{name}", backward, setup_context=remember, lib=_library)


def _threads() -> int:
    return _call.threads or torch.get_num_threads()


def _open(name: str, x: Tensor) -> _call.Call:
    call = _call.Call(name, x.detach())
    call.threads = _threads()
    return call


def _move(name: str, x: Tensor, step: _core.Step, out: Tensor | None) -> Any:
    result = _core.run_quickly(x, step, None, out, _threads(), True)
    return _open(name, x).run((step,), out) if result is None else result


def _transposed(x: Tensor, perm: Sequence[int]) -> Tensor:
    return x.new_empty([x.shape[axis] for axis in perm])


def _transpose(x: Tensor, perm: Sequence[int]) -> Any:
    return _move("transpose", x, _steps.transpose(perm, x.dim), None)


def _transpose_backward(ctx: Any, dy: Tensor) -> Any:
    perm = [axis % dy.dim() for axis in ctx.options[0]]
    return ops.transpose(dy, sorted(range(len(perm)), key=perm.__getitem__)), None


def _alike(x: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(x)


def _channel_shuffle(name: str, x: Tensor, groups: int, layout: str) -> Any:
    return _move(name, x, _steps.channel_shuffle(name, groups, layout), _alike(x))


def _is_channels_last(x: Tensor, layout: str) -> bool:
    return layout.lower() == "nchw" and x.dim() == 4 and x.stride(1) == 1 and x.stride(2) > 1


def _resized(x: Tensor, shape: Sequence[int], layout: str) -> Tensor:
    return torch.empty(
        shape,
        dtype=x.dtype,
        device=x.device,
        memory_format=torch.channels_last if _is_channels_last(x, layout) else torch.contiguous_format,
    )


def _pixel_shuffled(name: str, x: Tensor, factor: int, layout: str, order: str) -> Tensor:
    torch._check_value(
        x.dim() >= 3 and factor >= 1, lambda: f"{name}: expected rank 3 or more, and a factor of 1 or more"
    )
    planar = layout.lower() == "nchw"
    c, h, w = (x.shape[axis] for axis in ((-3, -2, -1) if planar else (-1, -3, -2)))
    if name == "pixel_shuffle":
        c, h, w = c // (factor * factor), h * factor, w * factor
    else:
        c, h, w = c * factor * factor, h // factor, w // factor
    return _resized(x, [*x.shape[:-3], *((c, h, w) if planar else (h, w, c))], layout)


def _pixel_shuffle(name: str, x: Tensor, factor: int, layout: str, order: str) -> Any:
    step = _steps.pixel_shuffle(name, factor, layout, order)
    if not _is_channels_last(x, layout):
        return _move(name, x, step, None)
    return _move(name, x, step, _resized(x, _core.output_shape(_open(name, x).source, (step,)), layout))


def _undo(inverse: str, ctx: Any, dy: Tensor) -> Any:
    return getattr(ops, inverse)(dy, *ctx.options), *(None for _ in ctx.options)


def _prelu(x: Tensor, slope: Tensor, mode: str, layout: str) -> Any:
    y = _alike(x)
    step = _steps.prelu_for_any_slope("prelu", mode, layout)
    if _core.run_quickly(x, step, slope, y, _threads(), True) is None:
        call = _open("prelu", x)
        slopes = call.view("slope", slope.detach())
        call.run((_steps.prelu("prelu", slopes, mode, layout),), y, slopes)
    return y


def _prelu_gradients(ctx: Any, dy: Tensor) -> Any:
    wanted = ctx.needs_input_grad[:2]
    gradients = ops.prelu_backward(*ctx.saved_tensors, dy, *ctx.options, *wanted)
    return (
        *(gradient if wants else None for gradient, wants in zip(gradients, wanted, strict=True)),
        None,
        None,
    )


def _gradients_alike(
    x: Tensor, slope: Tensor, dy: Tensor, mode: str, layout: str, wants_dx: bool, wants_dslope: bool
) -> tuple[Tensor, Tensor]:
    return _alike(x) if wants_dx else x.new_empty(0), _alike(slope) if wants_dslope else x.new_empty(0)


def _prelu_backward(
    x: Tensor, slope: Tensor, dy: Tensor, mode: str, layout: str, wants_dx: bool, wants_dslope: bool
) -> tuple[Tensor, Tensor]:
    dx, dslope = _gradients_alike(x, slope, dy, mode, layout, wants_dx, wants_dslope)
    wanted = dx if wants_dx else None, dslope if wants_dslope else None
    step = _steps.prelu_for_any_slope("prelu_backward", mode, layout)
    if not _core.run_backward_quickly(x, step, slope, dy, *wanted, _threads()):
        call = _open("prelu_backward", x)
        slopes = call.view("slope", slope.detach())
        call.run_backward(_steps.prelu("prelu_backward", slopes, mode, layout), slopes, dy.detach(), *wanted)
    return dx, dslope


def _second_gradients(ctx: Any, of_dx: Tensor, of_dslope: Tensor) -> Any:
    """Rare enough to be left to PyTorch's own operators."""
    x, slope, dy = ctx.saved_tensors
    mode, layout, has_dx, has_dslope = ctx.options
    shape = slope.shape
    if slope.numel() == 1:
        shape = ()
    elif mode.lower() == "channel":
        shape = (slope.numel(), *[1] * (x.dim() - 2 if layout.lower() == "nchw" else 0))
    of_dx = of_dx if has_dx else torch.zeros_like(x)
    of_dslope = (of_dslope if has_dslope else torch.zeros_like(slope)).reshape(shape)
    positive = x > 0
    return (
        torch.where(positive, 0, dy * of_dslope),
        torch.where(positive, 0, dy * of_dx).sum_to_size(shape).reshape(slope.shape),
        torch.where(positive, of_dx, slope.reshape(shape) * of_dx + x * of_dslope),
        *(None for _ in ctx.options),
    )


def _prelu_under_autocast(device: str, x: Tensor, slope: Tensor, mode: str, layout: str) -> Any:
    dtype = torch.get_autocast_dtype(device)
    cast = [t.to(dtype) if t.is_floating_point() and t.dtype != torch.float64 else t for t in (x, slope)]
    with torch.autocast(device, enabled=False):
        return ops.prelu(*cast, mode, layout)


def _register() -> None:
    partial = functools.partial
    _define("transpose(Tensor x, int[] perm) -> Tensor", _transpose, _transposed, _transpose_backward)
    for way, back in (("shuffle", "unshuffle"), ("unshuffle", "shuffle")):
        name = f"channel_{way}"
        _define(
            f"{name}(Tensor x, int groups, str layout) -> Tensor",
            partial(_channel_shuffle, name),
            _alike,
            partial(_undo, f"channel_{back}"),
        )
        name = f"pixel_{way}"
        _define(
            f"{name}(Tensor x, int factor, str layout, str order) -> Tensor",
            partial(_pixel_shuffle, name),
            partial(_pixel_shuffled, name),
            partial(_undo, f"pixel_{back}"),
        )
    _define("prelu(Tensor x, Tensor slope, str mode, str layout) -> Tensor", _prelu, _alike, _prelu_gradients)
    _define(
        "prelu_backward(Tensor x, Tensor slope, Tensor dy, str mode, str layout, bool wants_dx, "
        "bool wants_dslope) -> (Tensor, Tensor)",
        _prelu_backward,
        _gradients_alike,
        _second_gradients,
    )
    for device in ("cpu", "cuda"):
        _library.impl("prelu", partial(_prelu_under_autocast, device), f"Autocast{device.upper()}")


_register()
