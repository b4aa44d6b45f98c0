"""What several test files need."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

# What PyTorch runs where Riffle does not.
PYTORCHS_OWN = {
    f"aten::{name}"
    for name in ("prelu", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "where", "clone", "cat")
}
PYTORCHS_OWN.add("aten::_prelu_kernel_backward")


class ChannelShuffleByViews(torch.nn.ChannelShuffle):
    def forward(self, x):
        y = x.unflatten(1, (self.groups, -1)).transpose(1, 2).flatten(1, 2)
        return torch.empty_like(x).copy_(y)


# PyTorch's has no gradient before 2.5.
ChannelShuffle = ChannelShuffleByViews if torch.__version__ < "2.5" else torch.nn.ChannelShuffle


def random(shape, dtype):
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, size, dtype=np.uint8).view(dtype).reshape(shape)


def operators_in(work):
    with torch.autograd.profiler.profile() as profile:
        work()
    return {event.name for event in profile.function_events}


def left_to_pytorch(work):
    return operators_in(work) & PYTORCHS_OWN


def large(device, *shape, **options):
    """A batch of this shape that is large enough for Riffle to take under autograd."""
    elements = (1 << (22 if device == "cpu" else 27)) // options.get("dtype", torch.float32).itemsize
    return torch.randn(-(-elements // int(np.prod(shape))), *shape, device=device, **options)


def run_example(name, *arguments):
    """What it prints."""
    example = Path(__file__).parents[2] / "examples" / f"{name}.py"
    done = subprocess.run([sys.executable, example, *arguments], capture_output=True, text=True)
    if "cannot be downloaded" in done.stderr:
        pytest.skip("the model hub cannot be reached")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_identical(ours, theirs):
    assert (type(ours), ours.dtype, ours.device, ours.stride()) == (
        type(theirs),
        theirs.dtype,
        theirs.device,
        theirs.stride(),
    )
    assert torch.equal(ours, theirs)
