"""Cases with strides of their own. Of the peers, only PyTorch and NumPy take such tensors."""

from typing import Any

import numpy as np
from torch import Tensor

import riffle

from .others import bits_of
from .problem import Contender, Problem
from .pytorch import compile_for_one_shape, gradients


def _strides(p: Problem, key: str) -> list[int]:
    return p.first.numbers(key) if key in p.first.options else []


def _tensor(p: Problem, shape: list[int], key: str) -> Tensor:
    """PyTorch has no negative strides, so such an axis is left for the caller to flip."""
    strides = [abs(stride) for stride in _strides(p, key)]
    if not strides:
        return p.random(shape)
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    return p.random([span]).as_strided(shape, strides)


def _transpositions(p: Problem) -> dict[str, list[Contender]]:
    shape, perm, result = p.first.pieces()
    x, out = _tensor(p, shape, "strides"), _tensor(p, result, "out_strides")
    flipped = tuple(axis for axis, stride in enumerate(_strides(p, "strides")) if stride < 0)

    def in_riffle(x: Any, out: Any) -> Contender:
        chain = riffle.Chain(x)
        for axis in flipped:
            chain.flip(axis)
        chain.transpose(perm)
        return lambda: chain(x, out=out)

    def in_pytorch(x: Tensor, out: Tensor) -> Tensor:
        return out.copy_((x.flip(flipped) if flipped else x).permute(perm))

    compiled = compile_for_one_shape(in_pytorch)
    found: dict[str, list[Contender]] = {
        "riffle": [in_riffle(x, out)],
        "pytorch": [lambda: in_pytorch(x, out)],
        "torch.compile": [lambda: compiled(x, out)],
    }
    if p.device != "cpu":
        return found
    permuted, target = np.flip(bits_of(x), flipped).transpose(perm), bits_of(out)

    def in_numpy() -> Tensor:
        np.copyto(target, permuted)
        return out

    found["riffle"].append(in_riffle(bits_of(x), target))
    return found | {"numpy": [in_numpy]}


def contenders(p: Problem) -> dict[str, list[Contender]]:
    step = p.first
    unflippable = ("out_strides",) if step.op == "transpose" else ("strides", "dy_strides")
    can_run = len(p.case.steps) == 1 and step.op in ("transpose", "prelu_backward")
    if not can_run or any(stride < 0 for key in unflippable for stride in _strides(p, key)):
        raise SystemExit(
            f"{p.case.name}: with strides, the peers take one transpose or prelu_backward,"
            " and only a transpose's input may be reversed"
        )
    if step.op == "transpose":
        return _transpositions(p)
    return gradients(p, _tensor(p, step.shape, "strides"), _tensor(p, step.shape, "dy_strides"))
