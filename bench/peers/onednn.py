"""oneDNN 3, through its C interface: a reorder, and its shuffle and PReLU primitives."""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, ClassVar

import torch

from .problem import Contender, Problem

_TYPES = {
    torch.float16: 1,
    torch.bfloat16: 2,
    torch.float32: 3,
    torch.int32: 4,
    torch.int8: 5,
    torch.uint8: 6,
}
_CPU, _IN_ORDER, _INFERENCE = 1, 1, 96
_SOURCE, _DESTINATION, _WEIGHTS = 1, 17, 33


class _Argument(ctypes.Structure):
    _fields_: ClassVar = [("kind", ctypes.c_int), ("memory", c_void_p)]


class _Unsupported(Exception):
    pass


class _Library:
    def __init__(self) -> None:
        wheel = Path(sys.prefix, "lib", "libdnnl.so.3")
        path = os.environ.get("RIFFLE_ONEDNN") or (str(wheel) if wheel.exists() else "libdnnl.so.3")
        try:
            self._library = ctypes.CDLL(path, os.RTLD_DEEPBIND)
        except OSError as error:
            raise ImportError(str(error)) from None
        self.engine = self.create("engine_create", _CPU, c_size_t(0))
        self.stream = self.create("stream_create", self.engine, _IN_ORDER)

    def create(self, function: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        if getattr(self._library, f"dnnl_{function}")(byref(made), *arguments) != 0:
            raise _Unsupported
        return made

    def layout(self, tensor: torch.Tensor, dtype: int) -> c_void_p:
        shape, strides = ((c_int64 * 12)(*values) for values in (tensor.shape, tensor.stride()))
        return self.create("memory_desc_create_with_strides", tensor.dim(), shape, dtype, strides)

    def runner(
        self, description: c_void_p, dtype: int, tensors: dict[int, torch.Tensor], result: Any
    ) -> Contender:
        primitive = self.create("primitive_create", description)
        memories = [
            (kind, self.create("memory_create", self.layout(t, dtype), self.engine, c_void_p(t.data_ptr())))
            for kind, t in tensors.items()
        ]
        arguments = (_Argument * len(memories))(*(_Argument(*pair) for pair in memories))

        def run() -> Any:
            self._library.dnnl_primitive_execute(primitive, self.stream, len(arguments), arguments)
            self._library.dnnl_stream_wait(self.stream)
            return result

        return run


def _channels_first(p: Problem, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [t if p.first.planar else t.movedim(-1, 1) for t in tensors]


def _reorder(d: _Library, p: Problem, dtype: int) -> Contender:
    split, perm, _ = p.first.pieces()
    x = p.x.view(split).permute(perm)
    out = p.out.view(x.shape)
    description = d.create(
        "reorder_primitive_desc_create", d.layout(x, dtype), d.engine, d.layout(out, dtype), d.engine, None
    )
    return d.runner(description, dtype, {_SOURCE: x, _DESTINATION: out}, p.out)


def _shuffle(d: _Library, p: Problem, dtype: int) -> Contender:
    x, out = _channels_first(p, (p.x, p.out))
    group_size = p.first.pieces()[0][2 if p.first.planar else -1]
    layout = d.layout(x, dtype)
    description = d.create(
        "shuffle_forward_primitive_desc_create",
        d.engine,
        _INFERENCE,
        layout,
        layout,
        1,
        c_int64(group_size),
        None,
    )
    return d.runner(description, dtype, {_SOURCE: x, _DESTINATION: out}, p.out)


def _prelu(d: _Library, p: Problem, dtype: int) -> Contender:
    x, slope, out = _channels_first(
        p, (p.x, p.slope.view([1] * (p.x.dim() - p.slope.dim()) + [*p.slope.shape]), p.out)
    )
    layout = d.layout(x, dtype)
    description = d.create(
        "prelu_forward_primitive_desc_create",
        d.engine,
        _INFERENCE,
        layout,
        d.layout(slope, dtype),
        layout,
        None,
    )
    return d.runner(description, dtype, {_SOURCE: x, _WEIGHTS: slope, _DESTINATION: out}, p.out)


def onednn(p: Problem) -> Iterator[Contender]:
    library = _Library()
    ways = [_prelu] if p.prelu else [_reorder, _shuffle] if p.first.op.startswith("channel") else [_reorder]
    for way in ways if p.dtype in _TYPES else []:
        # It moves 2-byte elements fastest as bf16.
        dtype = torch.bfloat16 if p.dtype == torch.float16 and not p.prelu else p.dtype
        try:
            yield way(library, p, _TYPES[dtype])
        except _Unsupported:
            continue
