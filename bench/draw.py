"""Writes a case file of random but plausible calls: python bench/draw.py SEED COUNT > cases.txt

Rules that were fitted to one list of shapes fail on the next. So fit on some seeds, and report on others.
"""

from __future__ import annotations

import argparse
import math
import random
from typing import NamedTuple

WIDTHS = {"u8": 1, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}
CHANNELS: tuple[int, ...] = (3, 4, 10, 12, 16, 21, 24, 32, 40, 48, 58, 64, 80, 85, 96, 116, 128, 144)
CHANNELS += (192, 255, 256, 320, 512, 768, 1280)
SIDES = (5, 7, 13, 14, 19, 20, 28, 38, 40, 56, 64, 75, 80, 112, 128, 160, 224, 240, 360, 512, 540, 720)
KINDS = ("matrix", "layout", "heads", "permute", "channels", "pixels", "pixels", "prelu")
# Every kind has a sample of at most this size, in every type.
SMALL_SAMPLE_BYTES = 24_000

# What each type is usually converted to.
CONVERSIONS = {
    "u8": ("normalize type=f32", "normalize type=f16", "dequantize type=f32"),
    "f16": ("cast type=f32", "cast type=u8 terms=scale", "cast type=f8e4m3 terms=scale"),
    "f32": ("cast type=f16", "cast type=bf16", "cast type=u8 terms=scale", "quantize type=i8"),
}


class Call(NamedTuple):
    operator: str
    sample: list[int]  # the shape without its batch
    options: str


class Drawer(random.Random):
    """Has a method for each of KINDS. A seed's cases depend on the order of the draws."""

    def on_log_scale(self, least: float, most: float) -> int:
        return round(math.exp(self.uniform(math.log(least), math.log(most))))

    def image(self, channels: int, layout: str, multiple: int = 1) -> list[int]:
        sides = [self.choice(SIDES) * multiple for _ in range(2)]
        return [channels, *sides] if layout == "nchw" else [*sides, channels]

    def matrix(self, _: str) -> Call:
        sides = [self.choice([self.on_log_scale(30, 9000), 64 * self.on_log_scale(1, 128)]) for _ in range(2)]
        return Call("transpose", sides, "perm=0,2,1")

    def layout(self, layout: str) -> Call:
        perm = "0,2,3,1" if layout == "nchw" else "0,3,1,2"
        return Call("transpose", self.image(self.choice(CHANNELS), layout), f"perm={perm}")

    def heads(self, _: str) -> Call:
        tokens = self.choice([49, 77, 128, 197, 257, 577, 1024, 1500])
        heads = self.choice([3, 6, 8, 12, 16, 25, 32])
        depth = self.choice([20, 32, 40, 64, 72, 80, 128])
        perm = self.choice(["0,2,1,3", "0,2,1,3", "0,2,3,1"])
        return Call("transpose", [tokens, heads, depth], f"perm={perm}")

    def permute(self, _: str) -> Call:
        perm = list(range(self.randint(3, 5) + 1))
        while perm == sorted(perm):
            self.shuffle(perm)
        return Call("transpose", [self.on_log_scale(2, 130) for _ in perm[1:]], f"perm={listed(perm)}")

    def channels(self, layout: str) -> Call:
        groups = self.choice([2, 2, 3, 4, 5, 8])
        sample = self.image(groups * self.choice(CHANNELS[2:15]), layout)
        return Call("channel_shuffle", sample, f"groups={groups} layout={layout}")

    def pixels(self, layout: str) -> Call:
        factor = self.choice([2, 2, 2, 3, 4, 4, 5, 8])
        channels = self.choice([1, 3, 3, 3, 4, 16, 32, 64])
        options = f"factor={factor} layout={layout} order={self.choice(['crd', 'crd', 'dcr'])}"
        if self.random() < 0.6:
            return Call("pixel_shuffle", self.image(channels * factor**2, layout), options)
        return Call("pixel_unshuffle", self.image(channels, layout, factor), options)

    def prelu(self, layout: str) -> Call:
        sample = self.image(self.choice(CHANNELS), layout)
        mode = self.choice(["channel", "channel", "channel", "scalar"])
        return Call("prelu", sample, f"mode={mode} layout={layout}")

    def case(self, kind: str, least_bytes: float, most_bytes: float, converts: bool) -> str:
        size = self.on_log_scale(least_bytes, most_bytes)
        moved = ["u8", "f16", "f16", "f32", "f32", "f32", "f64"]
        rectified = ["f32", "f32", "f16", "bf16"]
        dtype = self.choice([*CONVERSIONS] if converts else rectified if kind == "prelu" else moved)
        conversion = f" | {self.choice(CONVERSIONS[dtype])}" if converts else ""
        largest_batch = 64 if most_bytes < 1e8 else 2048
        while True:
            call: Call = getattr(self, kind)(self.choice(["nchw", "nhwc"]))
            sample_bytes = math.prod(call.sample) * WIDTHS[dtype]
            if size / largest_batch <= sample_bytes <= max(size * 1.2, SMALL_SAMPLE_BYTES):
                shape = [max(1, round(size / sample_bytes)), *call.sample]
                return f"{call.operator} dtype={dtype} shape={listed(shape)} {call.options}{conversion}"


def listed(numbers: list[int]) -> str:
    return ",".join(map(str, numbers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int, nargs="?", default=96)
    parser.add_argument("least_mb", type=float, nargs="?", default=0.05, help="0.05; for a GPU take 32")
    parser.add_argument("most_mb", type=float, nargs="?", default=64, help="64; for a GPU take 256")
    parser.add_argument("--convert", action="store_true", help="movements alone, each with a conversion")
    options = parser.parse_args()
    # Outside these limits some kind has no shape, and would be drawn for ever.
    if not 0.01 <= options.least_mb <= options.most_mb <= 1000:
        parser.error("expected 0.01 <= least_mb <= most_mb <= 1000")
    drawer = Drawer(options.seed)
    kinds = [kind for kind in KINDS if kind != "prelu" or not options.convert]
    for index in range(options.count):
        kind = kinds[index % len(kinds)]
        case = drawer.case(kind, options.least_mb * 1e6, options.most_mb * 1e6, options.convert)
        print(case, f"name={kind}/{index}")


if __name__ == "__main__":
    main()
