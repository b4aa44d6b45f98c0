"""Runs a step on Riffle's kernels, under Paddle's autograd."""

from typing import Any

import paddle
from paddle.autograd import PyLayer

from .. import _core, _pieces
from .._chain import Step
from . import _standard


def is_plain(x: Any) -> bool:
    """Whether a tensor is simply its elements, in this process's memory."""
    return bool(x.is_dense() and not x.is_dist())


def _is_reachable(x: Any) -> bool:
    return is_plain(x) and (
        x.place.is_cpu_place() or (x.place.is_gpu_place() and not paddle.is_compiled_with_rocm())
    )


def run(x: Any, step: Step) -> Any:
    if not paddle.in_dynamic_mode():
        return _standard.apply(x, step)
    tensors = {"x": x}
    if step[0] == "prelu" and type(step[1]) not in (int, float):
        tensors["slope"] = step[1]
    for name, tensor in tensors.items():
        if not isinstance(tensor, paddle.Tensor):
            raise TypeError(f"{step[0]}: {name} is a {type(tensor).__name__}; expected a Paddle tensor")
    return run_kernel(x, step) if all(map(_is_reachable, tensors.values())) else _standard.apply(x, step)


def run_kernel(x: Any, step: Step) -> Any:
    """For tensors that Riffle can reach."""
    slope = step[1] if step[0] == "prelu" else None
    is_constant = x.stop_gradient and getattr(slope, "stop_gradient", True)
    if is_constant or not paddle.is_grad_enabled():
        return _core.run(step[0], x, (step,), None)
    if slope is None:
        return _Move.apply(x, step)
    mode, layout = step[2:]
    if not isinstance(slope, paddle.Tensor):
        slope, mode = paddle.full([], slope, x.dtype, device=x.place), "scalar"
    return _Prelu.apply([_Anchor.apply(x, slope), x, slope], mode, layout)


class _Move(PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Any, step: Step) -> Any:
        y = _core.run(step[0], x, (step,), None)
        (ctx.inverse,) = _pieces.inverse(x.shape, (step,))
        return y

    @staticmethod
    def backward(ctx: Any, dy: Any) -> Any:
        return run(dy, ctx.inverse)


class _Anchor(PyLayer):  # type: ignore[misc]
    """An unused tensor whose gradient is wanted whenever either input's is.

    Paddle refuses a gradient from a PyLayer that `paddle.grad` has not asked for, and does not tell which it
    has. Of a list of inputs it checks only the first, so this one goes first.
    """

    @staticmethod
    def forward(ctx: Any, x: Any, slope: Any) -> Any:
        return paddle.empty([], x.dtype, device=x.place)

    @staticmethod
    def backward(ctx: Any, unused: Any) -> Any:
        return None, None


class _Prelu(PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, inputs: list[Any], mode: str, layout: str) -> Any:
        _, x, slope = inputs
        ctx.save_for_backward(x, slope)
        ctx.options = mode, layout
        ctx.versions = x.inplace_version, slope.inplace_version
        return _core.run("prelu", x, (("prelu", slope, mode, layout),), None)

    @staticmethod
    def backward(ctx: Any, dy: Any) -> Any:
        x, slope = ctx.saved_tensor()
        # Paddle checks this for its own operators alone.
        for name, tensor, version in zip(("x", "slope"), (x, slope), ctx.versions, strict=True):
            if tensor.inplace_version > version:
                raise RuntimeError(
                    f"prelu: {name}, which the gradient needs, has been modified by an inplace operation"
                )
        if paddle.is_grad_enabled() or not is_plain(dy):
            both = _standard.prelu_gradients(x, slope, dy, *ctx.options)
        else:
            both = _core.prelu_backward(x, ("prelu_backward", slope, *ctx.options), dy)
        return ([None, *both],)
