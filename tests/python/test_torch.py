"""The functions of riffle.torch and its operators, alone and in whole programs."""

import copy

import pytest
import torch
from kit import ChannelShuffle, large, left_to_pytorch, run_example
from torch import nn

import riffle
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
        (ChannelShuffle if ops is nn else ops.ChannelShuffle)(3),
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
    assert torch.autograd.gradcheck(op, arguments, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(op, arguments)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("name", "options"), CALLS)
def test_the_kernels_and_pytorchs_operators_agree(device, name, options, memory_format):
    x = large(device, 8, 2, 4, dtype=torch.float64).contiguous(memory_format=memory_format).requires_grad_()
    slopes = [x.new_empty(options[0]).normal_().requires_grad_()] if name == "prelu" else []
    words = dict(zip(("mode", "layout") if slopes else ("layout", "order"), options[1:], strict=False))
    first = slopes[0] if slopes else options[0]

    def step():
        y = getattr(rt, name)(x, first, **words)
        return y, torch.autograd.grad(y, [x, *slopes], y.detach().sin())

    ours = step()
    with torch.overrides.BaseTorchFunctionMode():
        assert left_to_pytorch(step)
        theirs = step()
    torch.testing.assert_close(ours, theirs)
    assert ours[0].stride() == theirs[0].stride()
    with torch.no_grad():
        assert torch.equal(theirs[0], getattr(riffle, name)(x, first, **words))
    op = getattr(torch.ops.riffle, name)
    assert torch.equal(torch.vmap(lambda x: op(x, first, *options[1:]))(x[None])[0], ours[0])


def test_the_operator_for_prelus_gradients_gives_those_that_are_wanted(device):
    x, slope = torch.tensor([[-2.0, 3]], device=device), torch.tensor([0.25], device=device)
    for wanted, expected in ((True, False), [[[-0.5, 3]], []]), ((False, True), [[], [4]]):
        gradients = torch.ops.riffle.prelu_backward(x, slope, x, "channel", "nchw", *wanted)
        assert [gradient.tolist() for gradient in gradients] == expected
    torch.library.opcheck(
        torch.ops.riffle.prelu_backward, (x.requires_grad_(), slope, x, "channel", "nchw", True, True)
    )


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: rt.pixel_shuffle(x, 2), ValueError, "5 channels are not divisible by factor"),
        (lambda x: rt.pixel_unshuffle(x, 2), ValueError, "not both divisible"),
        (lambda x: rt.channel_shuffle(x, 2), ValueError, "not divisible by groups"),
        (lambda x: rt.channel_shuffle(x, 5, layout="chwn"), ValueError, "layout is 'chwn'"),
        (lambda x: rt.transpose(x, (0, 1, 2, 2)), ValueError, "repeats"),
        (lambda x: rt.prelu(x, x.new_ones(4)), ValueError, r"slope has shape \[4\]"),
        (lambda x: rt.prelu(x, x.new_ones(5).double()), TypeError, "slope has type torch.float64"),
        (lambda x: rt.prelu(x, [1]), TypeError, "slope is a list"),
        (lambda x: torch.ops.riffle.pixel_shuffle(x, 2, "nchw", "crd"), ValueError, "5 channels"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"requires_grad": True}, {"device": "meta"}])
def test_wrong_arguments_get_riffles_error_whoever_would_run(call, kind, words, options):
    with pytest.raises(kind, match=words):
        call(torch.ones(1, 5, 3, 3, **options))


def test_contiguous_and_a_plain_slope_have_gradients(device):
    x = large(device, 8, 4, 6, requires_grad=True)
    assert rt.contiguous(x) is x

    def step():
        y = rt.prelu(rt.contiguous(x, torch.channels_last), 0.5)
        return y, *torch.autograd.grad(y, x, torch.ones_like(y))

    y, dx = step()
    assert y.is_contiguous(memory_format=torch.channels_last) and not left_to_pytorch(step)
    assert torch.equal(y, torch.where(x > 0, x, x / 2)) and torch.equal(dx, torch.where(x > 0, 1, 0.5))


def test_functions_are_traced_by_fx():
    traced = torch.fx.symbolic_trace(lambda x, slope: rt.prelu(rt.transpose(x), slope))
    assert traced(torch.tensor([[-2.0], [3]]), torch.tensor([0.5])).tolist() == [[-1, 3]]


@pytest.mark.parametrize("wanted", [0, 1])
def test_one_gradient_of_prelu_alone(device, wanted):
    inputs = [torch.randn(shape, dtype=torch.float64, device=device) for shape in ((3, 4, 5), (4,))]
    inputs[wanted].requires_grad_()
    assert torch.autograd.gradcheck(rt.prelu, inputs)
    assert torch.autograd.gradgradcheck(rt.prelu, inputs)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_modules_stand_in_with_pytorchs_strides(device, memory_format):
    theirs, ours = twins(device)
    x = torch.randn(2, 3, 10, 14, device=device)
    assert_same_step(
        theirs, copy.deepcopy(ours), x.contiguous(memory_format=memory_format), rtol=1e-3, atol=1e-4
    )
    x = theirs[0](x).contiguous(memory_format=memory_format)
    for their, our in zip(theirs[1:], ours[1:], strict=True):
        expected, x = their(x), our(x)
        assert torch.equal(x, expected) and x.stride() == expected.stride()


def test_autocast_casts_as_pytorch_does(device):
    x = torch.randn(2, 24, 4, 4, device=device)
    theirs, ours = twins(device)
    with torch.autocast(device, torch.bfloat16):
        for source in (x, x.bfloat16()):
            assert ours[1](source).dtype == torch.bfloat16
            assert torch.equal(ours[1](source), theirs[1](source))
        assert_same_step(theirs, ours, torch.randn(2, 3, 10, 14, device=device), rtol=0.05, atol=0.01)
    with pytest.raises(TypeError, match=r"float32.*bfloat16"):
        rt.prelu(x.bfloat16(), ours[1].weight)


def test_autocast_casts_every_input_of_a_concat(device):
    a, b = torch.randn(2, 2, 3, 4, 4, device=device)
    slope = torch.randn(6, device=device)
    with torch.autocast(device, torch.bfloat16):
        expected = torch.prelu(torch.cat([a, b], 1), slope)
        assert torch.equal(rt.Chain.concat([a, b], 1).prelu(slope).run(), expected)


@pytest.mark.parametrize("slope", [None, (0.5,), True])
def test_a_chain_that_converts_names_a_slope_that_is_no_tensor(slope):
    with pytest.raises(TypeError, match=r"prelu: slope is a \w+; expected a PyTorch tensor"):
        rt.Chain(torch.ones(1, 1, 4)).cast("f16").prelu(slope).run()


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

    # In training mode, or random weights would give no signal.
    model = shufflenetv2.shufflenet_v2_x1_0().to(device)
    x = torch.randn(2, 3, 224, 224, device=device)
    expected = model(x)
    monkeypatch.setattr(shufflenetv2, "channel_shuffle", rt.channel_shuffle)
    assert torch.equal(model(x), expected)
    monkeypatch.setattr(shufflenetv2, "channel_shuffle", rt.channel_unshuffle)
    assert not torch.allclose(model(x), expected)


def test_the_training_example_finds_the_same_losses(device):
    output = run_example("super_resolution", "--device", device, "--steps", "4", "--size", "16")
    assert "the losses agree" in output
