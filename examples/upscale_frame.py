"""Takes a BGR frame through an upscaler and back to BGR bytes, with PyTorch's operators and with two chains.

The network is in the manner of ESPCN, with random weights. Its pixel shuffle joins the second chain.
"""

import argparse
import statistics
import sys
import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import riffle

FACTOR = 4


def into_network(frame: Tensor) -> Tensor:
    return (frame.flip(3).permute(0, 3, 1, 2) / frame.new_full((), 255)).contiguous()


def out_of_network(planes: Tensor) -> Tensor:
    picture = (F.pixel_shuffle(planes, FACTOR) * 255).round().clamp(0, 255).to(torch.uint8)
    return picture.permute(0, 2, 3, 1).flip(3).contiguous()


def chain_into_network(frame: Tensor) -> Tensor:
    return riffle.Chain(frame).flip(3).transpose((0, 3, 1, 2)).normalize("f32", 0, 255).run()


def chain_out_of_network(planes: Tensor) -> Tensor:
    chain = riffle.Chain(planes).pixel_shuffle(FACTOR).cast("u8", scale=255)
    return chain.transpose((0, 2, 3, 1)).flip(3).run()


def now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return 1e3 * time.perf_counter()


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--frames", type=int, default=20)
    options = parser.parse_args()
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(3, 64, 5, padding=2),
        nn.PReLU(64),
        nn.Conv2d(64, 32, 3, padding=1),
        nn.PReLU(32),
        nn.Conv2d(32, 3 * FACTOR**2, 3, padding=1),
    ).to(options.device)
    ways = {"PyTorch": (into_network, out_of_network), "Riffle": (chain_into_network, chain_out_of_network)}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
    agree = True
    for _ in range(options.frames):
        frame = torch.randint(256, (1, 180, 320, 3), dtype=torch.uint8, device=options.device)
        results = []
        for name, (before, after) in ways.items():
            start = now(options.device)
            x = before(frame)
            entered = now(options.device)
            planes = network(x)
            left = now(options.device)
            results.append(after(planes))
            end = now(options.device)
            times[name].append((end - start, entered - start + end - left))
        agree = agree and torch.equal(*results)
    for name, frames in times.items():
        whole, around = (statistics.median(column) for column in zip(*frames, strict=True))
        print(f"{name:8} {whole:6.2f} ms a frame, of which {around:5.2f} ms are around the network")
    print("the frames are the same" if agree else "the frames DIFFER")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
