"""A case's tensors. They are PyTorch's, and every peer borrows them."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .cases import Case, Step

# Runs once, and gives the result for checking.
Contender = Callable[[], Any]

DTYPES = {
    "u8": torch.uint8,
    "i8": torch.int8,
    "u16": torch.uint16,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
ROTATED_BYTES = 400 << 20  # several times the largest GPU cache


class Problem:
    def __init__(self, case: Case, device: str) -> None:
        self.case, self.device, self.dtype = case, device, DTYPES[case.dtype]
        self.first = case.steps[0]
        self.prelu = next((step for step in case.steps if step.op.startswith("prelu")), None)
        slope_dtype = self.dtype_before(self.prelu) if self.prelu else self.dtype
        self.slope = self.random(self.prelu.slope_shape() if self.prelu else [1], slope_dtype)
        # A concat's inputs are stacked.
        inputs = [int(self.first.options["count"])] if self.first.op == "concat" else []
        self.x = self.random([*inputs, *self.first.shape])
        self.out = self.random(case.steps[-1].result_shape, DTYPES[case.result_dtype])
        copies = 0 if device == "cpu" else min(ROTATED_BYTES // (self.x.nbytes + self.out.nbytes), 63)
        pairs = [(self.x, self.out)] + [(self.x.clone(), self.out.clone()) for _ in range(copies)]
        self._pairs = itertools.cycle(pairs)

    def dtype_before(self, step: Step) -> torch.dtype:
        earlier = itertools.takewhile(lambda other: other is not step, self.case.steps)
        return DTYPES[Case("", self.case.dtype, [*earlier]).result_dtype]

    def random(self, shape: list[int], dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if dtype.is_floating_point:
            return torch.randn(shape, device=self.device).to(dtype)
        return torch.randint(0, 127, shape, dtype=torch.int8, device=self.device).to(dtype)

    def rotating(self, work: Callable[[Tensor, Tensor], Any]) -> Contender:
        """work(x, out), on the next copy of the tensors each time."""
        return lambda: work(*next(self._pairs))
