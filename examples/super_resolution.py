"""Trains a small super-resolution network with PyTorch's operators and with Riffle's, and compares."""

import argparse
import statistics
import sys
import time
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import nn

import riffle.torch


class Trainer:
    def __init__(self, ops: ModuleType, device: str) -> None:
        torch.manual_seed(0)
        self.model = nn.Sequential(
            nn.Conv2d(3, 32, 3, padding=1),
            ops.PReLU(32),
            nn.Conv2d(32, 128, 3, padding=1),
            ops.PixelShuffle(2),
            ops.PReLU(),
            nn.Conv2d(32, 3, 3, padding=1),
        ).to(device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.05, momentum=0.9)
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def step(self, sharp: torch.Tensor) -> None:
        start = time.perf_counter()
        self.optimizer.zero_grad()
        loss = F.mse_loss(self.model(F.avg_pool2d(sharp, 2)), sharp)
        torch.autograd.backward(loss)
        self.optimizer.step()
        self.losses.append(loss.item())  # which waits for the device
        self.seconds.append(time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--size", type=int, default=64, help="of the small pictures")
    options = parser.parse_args()
    torch.backends.cudnn.deterministic = True
    trainers = {"PyTorch": Trainer(nn, options.device), "Riffle": Trainer(riffle.torch, options.device)}
    for _ in range(options.steps):
        sharp = F.interpolate(
            torch.rand(16, 3, 12, 12, device=options.device), 2 * options.size, mode="bicubic"
        )
        for trainer in trainers.values():
            trainer.step(sharp)
    for name, trainer in trainers.items():
        milliseconds = 1e3 * statistics.median(trainer.seconds)
        print(
            f"{name:8} loss {trainer.losses[0]:.6f} to {trainer.losses[-1]:.6f}, {milliseconds:.2f} ms a step"
        )
    theirs, ours = (torch.tensor(trainer.losses) for trainer in trainers.values())
    agree = torch.allclose(ours, theirs, rtol=1e-3)
    print("the losses agree" if agree else "the losses DIFFER")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
