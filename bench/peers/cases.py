"""Case files, as far as the peers can run them."""

import math
from dataclasses import dataclass
from pathlib import Path

CONVERSIONS = ("cast", "normalize", "quantize", "dequantize")
_RESIZING = ("flip", "slice", "pad", "concat", "pack_channels", "unpack_channels")


@dataclass
class Step:
    op: str
    options: dict[str, str]
    shape: list[int]  # of its input

    def numbers(self, key: str) -> list[int]:
        return [int(value) for value in self.options[key].split(",")]

    @property
    def planar(self) -> bool:
        return self.options.get("layout", "nchw") == "nchw"

    @property
    def mode(self) -> str:
        return self.options.get("mode", "channel")

    @property
    def axis(self) -> int:
        return int(self.options["axis"]) % len(self.shape)

    @property
    def kept(self) -> slice:
        """Of a slice."""
        return slice(
            *(int(self.options[key]) if key in self.options else None for key in ("start", "stop", "step"))
        )

    @property
    def padding(self) -> tuple[int, int]:
        return int(self.options.get("before", 0)), int(self.options.get("after", 0))

    @property
    def result_shape(self) -> list[int]:
        shape = [*self.shape]
        if self.op == "slice":
            shape[self.axis] = len(range(shape[self.axis])[self.kept])
        elif self.op == "pad":
            shape[self.axis] += sum(self.padding)
        elif self.op == "concat":
            shape[self.axis] *= int(self.options["count"])
        elif self.op == "pack_channels":
            block = int(self.options["block"])
            shape = [shape[0], math.ceil(shape[1] / block), *shape[2:], block]
        elif self.op == "unpack_channels":
            shape = [shape[0], int(self.options["channels"]), *shape[2:-1]]
        else:
            return self.pieces()[2]
        return shape

    def pieces(self) -> tuple[list[int], list[int], list[int]]:
        """The step as a reshape, a permutation and another reshape."""
        shape, rank = self.shape, len(self.shape)
        if self.op == "transpose":
            perm = (
                [a % rank for a in self.numbers("perm")] if "perm" in self.options else [*range(rank)][::-1]
            )
            return shape, perm, [shape[axis] for axis in perm]
        if self.op.startswith("channel"):
            axis, groups = 1 if self.planar else rank - 1, int(self.options["groups"])
            split = [groups, shape[axis] // groups][:: 1 if self.op == "channel_shuffle" else -1]
            return (
                [*shape[:axis], *split, *shape[axis + 1 :]],
                [*range(axis), axis + 1, axis, *range(axis + 2, rank + 1)],
                shape,
            )
        if self.op.startswith("pixel"):
            return self._pixel_pieces()
        return shape, [*range(rank)], self.numbers("to") if self.op == "reshape" else shape

    def _pixel_pieces(self) -> tuple[list[int], list[int], list[int]]:
        r, batch = int(self.options["factor"]), self.shape[:-3]
        size = dict(zip("chw" if self.planar else "hwc", self.shape[-3:], strict=True), i=r, j=r)
        channels = "cij" if self.options.get("order", "crd") == "crd" else "ijc"
        deep = [channels, "h", "w"] if self.planar else ["h", "w", channels]
        wide = ["c", "hi", "wj"] if self.planar else ["hi", "wj", "c"]
        source, target = (deep, wide) if self.op == "pixel_shuffle" else (wide, deep)
        for letter in "cc" if self.op == "pixel_shuffle" else "hw":
            size[letter] //= r
        letters = "".join(source)
        return (
            [*batch, *(size[letter] for letter in letters)],
            [*range(len(batch)), *(len(batch) + letters.index(letter) for letter in "".join(target))],
            [*batch, *(math.prod(size[letter] for letter in axis) for axis in target)],
        )

    def slope_shape(self) -> list[int]:
        """One that broadcasts to the input."""
        if self.mode == "channel":
            return [self.shape[1], *[1] * (len(self.shape) - 2)] if self.planar else self.shape[-1:]
        return (
            self.shape[1:]
            if self.mode == "element"
            else self.numbers("slope")
            if "slope" in self.options
            else [1]
        )


@dataclass
class Case:
    name: str
    dtype: str
    steps: list[Step]

    @property
    def is_strided(self) -> bool:
        return any(key.endswith("strides") for step in self.steps for key in step.options)

    @property
    def only_permutes(self) -> bool:
        """Perhaps through PReLU."""
        return not any(step.op in CONVERSIONS + _RESIZING for step in self.steps)

    @property
    def result_dtype(self) -> str:
        return [self.dtype, *(step.options["type"] for step in self.steps if step.op in CONVERSIONS)][-1]


def read_cases(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        text = line.partition("#")[0].lower()
        if not text.strip():
            continue
        if any(word in text for word in ("storage", "extents=", "clamp", "rounding=", "saturate=", "step=-")):
            raise SystemExit(
                f"{path}:{number}: the peers take no images, unequal inputs, backward slices,"
                " clamps or roundings"
            )
        steps: list[Step] = []
        try:
            for part in text.split("|"):
                op, *pairs = part.split()
                step = Step(op, dict(pair.split("=", 1) for pair in pairs), [])
                step.shape = steps[-1].result_shape if steps else step.numbers("shape")
                steps.append(step)
            cases.append(
                Case(steps[-1].options.get("name", f"{path.name}:{number}"), steps[0].options["dtype"], steps)
            )
        except (KeyError, ValueError) as error:
            raise SystemExit(f"{path}:{number}: cannot be read ({error!r}); riffle-bench tells why") from None
    return cases
