"""A case's tensors. They are PyTorch's, and every peer borrows them."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .cases import Case

# Runs once, and gives the result for checking.
Contender = Callable[[], Any]

DTYPES = {
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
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
        self.slope = self.random(self.prelu.slope_shape() if self.prelu else [1])
        self.x = self.random(self.first.shape)
        self.out = self.random(case.steps[-1].pieces()[2])
        copies = 0 if device == "cpu" else min(ROTATED_BYTES // (2 * self.x.nbytes), 63)
        pairs = [(self.x, self.out)] + [(self.x.clone(), self.out.clone()) for _ in range(copies)]
        self._pairs = itertools.cycle(pairs)

    def random(self, shape: list[int]) -> Tensor:
        if self.dtype.is_floating_point:
            return torch.randn(shape, dtype=self.dtype, device=self.device)
        return torch.randint(0, 127, shape, dtype=self.dtype, device=self.device)

    def rotating(self, work: Callable[[Tensor, Tensor], Any]) -> Contender:
        """work(x, out), on the next copy of the tensors each time."""
        return lambda: work(*next(self._pairs))
