"""The conversions as PyTorch's own operators, in the same order and with the same roundings."""

import math
from typing import Any

import torch
from torch import Tensor

_LONG_NAMES = {
    "u8": "uint8",
    "i8": "int8",
    "u16": "uint16",
    "i16": "int16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
}
# Past this, a number rounds to more than the largest of float8_e4m3fn.
_E4M3_OVERFLOW = 464


def _along(x: Tensor, axis: int, values: Any) -> Tensor:
    """Always a tensor: on a GPU, PyTorch divides by a plain number through its reciprocal."""
    tensor = torch.as_tensor(values, dtype=torch.float32, device=x.device)
    return tensor.reshape([] if tensor.numel() == 1 else [-1, *[1] * (x.dim() - 1 - axis % x.dim())])


def _is_fp8(dtype: torch.dtype) -> bool:
    return dtype in (torch.float8_e4m3fn, torch.float8_e5m2)


def _store(t: Tensor, dtype: torch.dtype, rounding: str = "even", saturate: bool = True) -> Tensor:
    if not dtype.is_floating_point:
        rounding = rounding.lower()
        whole = (
            t.round() if rounding == "even" else t.trunc() if rounding == "truncate" else (t + 0.5).floor()
        )
        limits = torch.iinfo(dtype)
        return whole.nan_to_num(0).clamp(limits.min, limits.max).to(torch.int32).to(dtype)
    if _is_fp8(dtype) and saturate:
        t = t.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max)
    elif dtype == torch.float8_e4m3fn:
        t = t.masked_fill(t.abs() > _E4M3_OVERFLOW, math.nan)  # some releases saturate
    return t.to(dtype)


def convert(
    x: Tensor, name: str, type_name: str, first: Any, second: Any, axis: int, *options: Any
) -> Tensor:
    dtype = getattr(torch, _LONG_NAMES.get(type_name, type_name))
    t = x.to(torch.float32)
    if name == "cast":
        clamp, rounding, saturate = options
        t = t if first is None else t * _along(x, axis, first)
        t = t if second is None else t + _along(x, axis, second)
        if clamp is not None:
            low, high = clamp
            t = t.masked_fill(t < low, low).masked_fill(t > high, high)  # keeps a zero's sign
        y = _store(t, dtype, rounding, saturate)
        return y.clone() if y is x else y
    a, b = _along(x, axis, first), _along(x, axis, 0.0 if second is None else second)
    if name == "quantize":
        return _store(t / a if _is_fp8(dtype) else (t / a).round() + b, dtype)
    return _store((t - a) / b if name == "normalize" else (t - b) * a, dtype)
