"""riffle.torch."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import riffle.torch as rt

CALLS = [
    ("transpose", ([2, -1, 0, 1],)),
    ("channel_shuffle", (2, "nchw")),
    ("channel_unshuffle", (2, "nhwc")),
    ("pixel_shuffle", (2, "nchw", "crd")),
    ("pixel_shuffle", (2, "nhwc", "dcr")),
    ("pixel_unshuffle", (2, "nchw", "dcr")),
    ("prelu", ((8,), "channel", "nchw")),
    ("prelu", ((4,), "channel", "nhwc")),
    ("prelu", ((), "scalar", "nchw")),
    ("prelu", ((1, 8, 2, 4), "element", "nchw")),
    ("prelu", ((2, 1), "broadcast", "nchw")),
]


def network(ops):
    return nn.Sequential(
        nn.Conv2d(3, 24, 3),
        ops.PReLU(24),
        ops.ChannelShuffle(3),
        ops.PixelShuffle(2),
        ops.PReLU(),
        ops.PixelUnshuffle(4),
    )


def twins(device):
    theirs, ours = network(nn).to(device), network(rt).to(device)
    nn.init.normal_(theirs[1].weight)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def assert_same_step(theirs, ours, x, **tolerance):
    results = []
    for model in (theirs, ours):
        y = model(x)
        results.append((y, torch.autograd.grad(y.float().square().mean(), list(model.parameters()))))
    torch.testing.assert_close(results[1], results[0], **tolerance)


@pytest.mark.parametrize(("name", "options"), CALLS)
def test_operators_pass_opcheck_gradcheck_and_gradgradcheck(device, name, options):
    def leaf(shape):
        return torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)

    op = getattr(torch.ops.riffle, name)
    arguments = (leaf((2, 8, 2, 4)), *((leaf(options[0]), *options[1:]) if name == "prelu" else options))
    torch.library.opcheck(op, arguments)
    torch.library.opcheck(
        op, (arguments[0].detach().contiguous(memory_format=torch.channels_last), *arguments[1:])
    )
    assert torch.autograd.gradcheck(op, arguments)
    assert torch.autograd.gradgradcheck(op, arguments)


@pytest.mark.parametrize("wanted", [0, 1])
def test_one_gradient_of_prelu_alone(device, wanted):
    inputs = [torch.randn(shape, dtype=torch.float64, device=device) for shape in ((3, 4, 5), (4,))]
    inputs[wanted].requires_grad_()
    assert torch.autograd.gradcheck(rt.prelu, inputs)
    assert torch.autograd.gradgradcheck(rt.prelu, inputs)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_modules_stand_in_and_keep_the_memory_format(device, memory_format):
    theirs, ours = twins(device)
    x = torch.randn(2, 3, 10, 14, device=device)
    assert_same_step(
        theirs, copy.deepcopy(ours), x.contiguous(memory_format=memory_format), rtol=1e-3, atol=1e-4
    )
    x = theirs[0](x).contiguous(memory_format=memory_format)
    for their, our in zip(theirs[1:], ours[1:], strict=True):
        expected, x = their(x), our(x)
        assert torch.equal(x, expected) and x.is_contiguous(memory_format=memory_format)


def test_autocast_casts_as_pytorch_does(device):
    x = torch.randn(2, 24, 4, 4, device=device)
    theirs, ours = twins(device)
    with torch.autocast(device, torch.bfloat16):
        for source in (x, x.bfloat16()):
            assert ours[1](source).dtype == torch.bfloat16
            assert torch.equal(ours[1](source), theirs[1](source))
        assert_same_step(theirs, ours, torch.randn(2, 3, 10, 14, device=device), rtol=0.05, atol=0.01)
    with pytest.raises(TypeError, match=r"float32.*bfloat16"):
        ours[1](x.bfloat16())


def test_modules_compile_into_one_graph_with_dynamic_shapes(device):
    theirs, ours = twins(device)
    compiled = torch.compile(ours, fullgraph=True, dynamic=True)
    for size in (10, 14):
        assert_same_step(theirs, compiled, torch.randn(2, 3, size, 14, device=device), rtol=1e-3, atol=1e-4)


def train_in_process(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    theirs, ours = twins("cpu")
    x = torch.randn(4, 3, 10, 14)
    parallel = nn.parallel.DistributedDataParallel(ours)
    parallel(x.chunk(2)[rank]).square().mean().backward()
    theirs(x).square().mean().backward()
    torch.testing.assert_close([p.grad for p in ours.parameters()], [p.grad for p in theirs.parameters()])
    torch.distributed.destroy_process_group()


def test_two_processes_average_their_gradients(tmp_path):
    torch.multiprocessing.spawn(train_in_process, (tmp_path / "store",), nprocs=2)


def test_shufflenet_gives_the_same_logits(device, monkeypatch):
    from torchvision.models import shufflenetv2

    model = shufflenetv2.shufflenet_v2_x1_0().to(
        device
    )  # in training mode, or random weights would give no signal
    x = torch.randn(2, 3, 224, 224, device=device)
    expected = model(x)
    monkeypatch.setattr(shufflenetv2, "channel_shuffle", rt.channel_shuffle)
    assert torch.equal(model(x), expected)
    monkeypatch.setattr(shufflenetv2, "channel_shuffle", rt.channel_unshuffle)
    assert not torch.allclose(model(x), expected)


def test_the_training_example_finds_the_same_losses(device):
    example = Path(__file__).parents[2] / "examples" / "super_resolution.py"
    output = subprocess.check_output(
        [sys.executable, example, "--device", device, "--steps", "4", "--size", "16"], text=True
    )
    assert "the losses agree" in output
