"""oneDNN 3, through its C interface: a reorder, and its shuffle and PReLU primitives."""

import ctypes
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from ctypes import byref, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, ClassVar

import torch

from .cases import CONVERSIONS
from .composite import parameters
from .problem import Contender, Problem

_TYPES = {
    torch.float16: 1,
    torch.bfloat16: 2,
    torch.float32: 3,
    torch.int32: 4,
    torch.int8: 5,
    torch.uint8: 6,
    torch.float8_e5m2: 9,
    torch.float8_e4m3fn: 10,
}
_CPU, _IN_ORDER, _INFERENCE = 1, 1, 96
_SOURCE, _DESTINATION, _WEIGHTS = 1, 17, 33
_SCALES, _ZERO_POINTS = 4096, 8192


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
        self._kept: list[object] = []  # the tensors that its primitives point to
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

    def blocked_layout(self, shape: Sequence[int], dtype: int, block: int) -> c_void_p:
        """N,C,... with C in blocks, such as nChw8c. The tags' numbers differ between releases."""
        name = f"aB{'cdef'[: len(shape) - 2]}{block}b".encode()
        self._library.dnnl_fmt_tag2str.restype = ctypes.c_char_p
        tag = next((tag for tag in range(300) if self._library.dnnl_fmt_tag2str(tag) == name), None)
        if tag is None:
            raise _Unsupported
        return self.create("memory_desc_create_with_tag", len(shape), (c_int64 * 12)(*shape), dtype, tag)

    def attributes(self, kinds: Iterable[int]) -> c_void_p:
        """For one scale or zero point of each kind."""
        made = self.create("primitive_attr_create")
        for kind in kinds:
            what = "scales" if kind & _SCALES else "zero_points"
            getattr(self._library, f"dnnl_primitive_attr_set_{what}_mask")(made, kind % _SCALES, 0)
        return made

    def runner(
        self, description: c_void_p, dtype: int, tensors: dict[int, torch.Tensor], result: Any
    ) -> Contender:
        return self.runner_on(
            description, {kind: (self.layout(t, dtype), t) for kind, t in tensors.items()}, result
        )

    def runner_on(
        self, description: c_void_p, tensors: dict[int, tuple[c_void_p, torch.Tensor]], result: Any
    ) -> Contender:
        primitive = self.create("primitive_create", description)
        self._kept.append(tensors)
        memories = [
            (kind, self.create("memory_create", layout, self.engine, c_void_p(t.data_ptr())))
            for kind, (layout, t) in tensors.items()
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


def _layouts(d: _Library, p: Problem) -> tuple[c_void_p, c_void_p]:
    """Of x and out, over the same logical axes."""
    source, target = _TYPES[p.x.dtype], _TYPES[p.out.dtype]
    moves = [step for step in p.case.steps if step.op not in CONVERSIONS]
    if len(moves) != 1 or moves[0].op in ("prelu", "flip", "slice", "pad", "concat"):
        raise _Unsupported
    if moves[0].op == "pack_channels":
        return d.layout(p.x, source), d.blocked_layout(p.x.shape, target, p.out.shape[-1])
    if moves[0].op == "unpack_channels":
        return d.blocked_layout(p.out.shape, source, p.x.shape[-1]), d.layout(p.out, target)
    split, perm, _ = moves[0].pieces()
    x = p.x.view(split).permute(perm)
    return d.layout(x, source), d.layout(p.out.view(x.shape), target)


def _quantization(p: Problem) -> dict[int, torch.Tensor]:
    conversions = [step for step in p.case.steps if step.op in CONVERSIONS]
    if not conversions:
        return {}
    step = conversions[0]
    factor, offset = parameters(step)
    if (
        len(conversions) > 1
        or "axis" in step.options
        or step.op == "normalize"
        or (step.op == "cast" and offset)
    ):
        raise _Unsupported
    side = _DESTINATION if step.op == "quantize" else _SOURCE
    tensors = {_SCALES | side: torch.tensor(factor), _ZERO_POINTS | side: torch.tensor(offset).int()}
    return {kind: tensor for kind, tensor in tensors.items() if tensor.numel() > 0}


def converting_reorder(p: Problem) -> Iterator[Contender]:
    """One permutation or packing, and at most one conversion with a single scale."""
    d = _Library()
    if p.x.dtype not in _TYPES or p.out.dtype not in _TYPES:
        return
    try:
        source, target = _layouts(d, p)
        terms = {kind: (d.layout(t, _TYPES[t.dtype]), t) for kind, t in _quantization(p).items()}
        description = d.create(
            "reorder_primitive_desc_create", source, d.engine, target, d.engine, d.attributes(terms)
        )
        yield d.runner_on(
            description, {_SOURCE: (source, p.x), _DESTINATION: (target, p.out), **terms}, p.out
        )
    except _Unsupported:
        return
