"""The stand-ins agree with torch.nn's modules, whoever does the work."""

import copy
import io
import itertools
import math
import random
import subprocess
import sys
import warnings

import pytest
import torch
from kit import ChannelShuffleByViews, assert_identical, large, left_to_pytorch
from torch import func, nn
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import riffle.torch as rt

MAKERS = {
    "PReLU": lambda channels=8: nn.PReLU(channels),
    "PixelShuffle": lambda channels=8: nn.PixelShuffle(2),
    "PixelUnshuffle": lambda channels=8: nn.PixelUnshuffle(2),
    "ChannelShuffle": lambda channels=8: nn.ChannelShuffle(2),
    "fused": lambda channels=8: nn.Sequential(nn.PixelShuffle(2), nn.PReLU(max(1, channels // 4))),
}
every_module = pytest.mark.parametrize("name", MAKERS)
every_format = pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])


def twins(name, *arguments, **options):
    theirs = MAKERS[name](*arguments).to(**options)
    for weight in theirs.parameters():
        nn.init.normal_(weight)
    return theirs, rt.convert(copy.deepcopy(theirs))


def outcome(module, x):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return module(x)
    except Exception as error:
        return type(error), str(error).partition("\n")[0]


def draw_tensor(rng, device, elements):
    shape = [
        rng.choice([0, 1, 1, 2, 3, *[4, 8] * 4]) for _ in range(rng.choice([0, 1, 2, 3, 4, 4, 4, 4, 4, 5]))
    ]
    axes = list(range(len(shape)))
    if long := [axis for axis in axes if axis != 1 and shape[axis] > 1 and 0 not in shape]:
        shape[rng.choice(long)] *= -(-elements // math.prod(shape))
    order = rng.choice([axes, axes, axes[:1] + axes[2:] + axes[1:2], rng.sample(axes, len(axes))])
    x = torch.randn([shape[axis] for axis in order], device=device).permute(
        [order.index(axis) for axis in axes]
    )
    if shape and rng.random() < 0.2:
        x = x.narrow(rng.choice(axes), 0, min(*shape, 2))
    others = [
        torch.float16,
        torch.bfloat16,
        torch.float64,
        torch.uint8,
        torch.complex64,
        torch.float8_e5m2,
        torch.uint16,
    ]
    return x.to(rng.choice(others)) if rng.random() < 0.2 else x


@every_module
def test_values_strides_and_errors_agree_on_random_tensors(device, name):
    rng = random.Random(0)
    taken = 0
    # On the CPU, Riffle takes these two only if they are large.
    grows = device == "cpu" and name in ("PReLU", "ChannelShuffle")
    for _ in range(300 if grows else 800):
        x = draw_tensor(rng, device, 1 << 20 if grows else 1)
        channels = x.shape[1] if x.dim() > 1 and rng.random() < 0.8 else rng.choice([1, 3])
        dtype = x.dtype if x.dtype in (torch.float16, torch.bfloat16, torch.float64) else torch.float32
        theirs, ours = (
            module.requires_grad_(False) for module in twins(name, channels, device=device, dtype=dtype)
        )
        expected, y = outcome(theirs, x), outcome(ours, x)
        if isinstance(expected, tuple):
            assert y == expected, (x.shape, x.stride())
            continue
        assert (y.shape, y.stride(), y.dtype) == (expected.shape, expected.stride(), expected.dtype), (
            x.shape,
            x.stride(),
        )
        assert torch.equal(
            *(
                each.flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8)
                for each in (y, expected)
            )
        )
        taken += taken < 20 and not left_to_pytorch(lambda: ours(x))  # noqa: B023
    assert taken == 20


@every_module
@every_format
@pytest.mark.parametrize("layout_of_dy", ["same", "other", "broadcast"])
def test_a_training_step_agrees(device, name, memory_format, layout_of_dy):
    theirs, ours = twins(name, device=device, dtype=torch.float64)
    x = large(device, 8, 16, 20, dtype=torch.float64).contiguous(memory_format=memory_format).requires_grad_()
    with torch.no_grad():
        expected = theirs(x)
    if name == "ChannelShuffle":  # PyTorch's has no gradient before 2.5, and fails on some dy on CUDA
        theirs = ChannelShuffleByViews(2)
    dy = torch.randn_like(theirs(x))
    dy = {"same": dy, "other": dy.mT.contiguous().mT, "broadcast": dy[0, 0, 0, 0].expand_as(dy)}[layout_of_dy]

    def step(module):
        y = module(x)
        return y, torch.autograd.grad(y, [x, *module.parameters()], dy)

    assert_identical(ours(x), expected)
    torch.testing.assert_close(step(ours), step(theirs))
    if name == "PReLU" or (layout_of_dy == "same" and name != "ChannelShuffle"):
        assert not left_to_pytorch(lambda: step(ours))


def with_weights(module):
    return lambda weights, x: func.functional_call(module, weights, x).sin().sum()


def dual_tangent(module, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(module(forward_ad.make_dual(x, x.cos()))).tangent


def second_gradients(module, x):
    inputs = [x.clone().requires_grad_(), *module.parameters()]
    gradients = torch.autograd.grad(module(inputs[0]).sin().sum(), inputs, create_graph=True)
    return torch.autograd.grad(sum(gradient.square().sum() for gradient in gradients), inputs)


def batched_gradients(module, x):
    x = x.clone().requires_grad_()
    y = module(x)
    return torch.autograd.grad(y, x, torch.stack([y.sin(), y.cos()]).detach(), is_grads_batched=True)


def tangent_of_gradient(module, x):
    x = x.clone().requires_grad_()
    y = module(x)
    with forward_ad.dual_level():
        (dx,) = torch.autograd.grad(y, x, forward_ad.make_dual(y.detach(), y.detach().cos()))
        return forward_ad.unpack_dual(dx).tangent


def checkpointed(module, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(
        checkpoint(module, x, use_reentrant=False).sin().sum(), [x, *module.parameters()]
    )


def under_autocast(module, x):
    with torch.autocast(x.device.type, torch.bfloat16):
        y = copy.deepcopy(module).float()(x.float())
        with torch.no_grad():
            return y, copy.deepcopy(module).float()(x.bfloat16())


TRANSFORMS = {
    "jvp": lambda module, x: func.jvp(module, (x,), (x.cos(),)),
    "dual": dual_tangent,
    "grad": lambda module, x: func.grad(with_weights(module), (0, 1))(dict(module.named_parameters()), x),
    "vmap": lambda module, x: func.vmap(module)(torch.stack([x, -x])),
    "captured by grad": lambda module, x: func.grad(lambda s: module(x).mul_(s).sum())(x.new_ones(())),
    "hessian": lambda module, x: func.hessian(lambda s: module(x * s).sin().sum())(x.new_ones(())),
    "functionalize": lambda module, x: func.functionalize(module)(x),
    "second gradients": second_gradients,
    "batched gradients": batched_gradients,
    "tangent of a gradient": tangent_of_gradient,
    "checkpoint": checkpointed,
    "autocast": under_autocast,
    "fx": lambda module, x: torch.fx.symbolic_trace(module)(x),
    "make_fx": lambda module, x: torch.fx.experimental.proxy_tensor.make_fx(module)(x)(-x),
    "compiled vmap": lambda module, x: torch.compile(func.vmap(module), backend="eager")(
        torch.stack([x, -x])
    ),
    "compiled jvp": lambda module, x: torch.compile(lambda x: func.jvp(module, (x,), (-x,)), backend="eager")(
        x
    ),
}


@every_module
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_derivatives_and_transforms_agree(device, name, transform):
    torch.compiler.reset()
    theirs, ours = twins(name, device=device, dtype=torch.float64)
    x = large(device, 8, 16, 20, dtype=torch.float64)
    expected, result = (
        outcome(lambda x, m=module: TRANSFORMS[transform](m, x), x) for module in (theirs, ours)
    )
    if isinstance(expected, tuple) and isinstance(expected[0], type):
        pytest.skip(f"PyTorch's own module fails: {expected[1]}")
    torch.testing.assert_close(result, expected)


def test_prelu_has_the_derivatives_of_its_definition():
    x = torch.tensor([[-2.0, 3]])
    assert func.jvp(rt.PReLU(), (x,), (torch.ones_like(x),))[1].tolist() == [[0.25, 1]]
    assert func.grad(lambda x: rt.PReLU()(x).sum())(x).tolist() == [[0.25, 1]]


ODD_TENSORS = {
    "meta": lambda x: x.to("meta"),
    "meta of a wrong shape": lambda x: torch.empty(1, 5, 3, 3, device="meta"),
    "quantised": lambda x: torch.quantize_per_tensor(x, 0.1, 64, torch.quint8),
    "sparse": lambda x: x.to_sparse(),
    "mkldnn": lambda x: x.to_mkldnn(),
    "nested": lambda x: torch.nested.nested_tensor([*x]),
    "negated": lambda x: x._neg_view(),
    "conjugated": lambda x: torch.complex(x, x).conj(),
    "zero": lambda x: torch._efficientzerotensor(x.shape),
    "named": lambda x: x.refine_names("N", "C", "H", "W"),
    "subclass": lambda x: x.as_subclass(type("Labelled", (torch.Tensor,), {})),
    "misaligned": lambda x: torch.frombuffer(bytearray(2 + x.nbytes), dtype=x.dtype, offset=2).view(x.shape),
    "NumPy": lambda x: x.numpy(),
}


@every_module
@pytest.mark.parametrize("kind", ODD_TENSORS)
def test_tensors_that_riffle_cannot_take_go_to_pytorch(name, kind):
    x = outcome(ODD_TENSORS[kind], torch.randn(1, 8, 2, 2))
    if isinstance(x, tuple):
        pytest.skip(f"this PyTorch has no such tensor: {x[1]}")
    theirs, ours = twins(name)
    with torch.no_grad():
        assert repr(outcome(ours, x)) == repr(outcome(theirs, x))


def test_a_weight_on_another_device_is_an_error():
    with pytest.raises(RuntimeError, match="meta"):
        rt.PReLU(device="meta")(torch.ones(3))
    with pytest.raises(ValueError, match="slope is on meta, and x is on cpu"):
        rt.prelu(torch.ones(3), torch.ones(1, device="meta"))


@every_module
def test_modes_see_pytorchs_operators(name):
    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    x, lists = torch.randn(1, 8, 2, 2), []
    for mode, module in itertools.product((Functions, Operators), twins(name)):
        lists.append(seen := [])
        with torch.no_grad(), mode():
            module(x)
    assert lists[0] == lists[1] != [] and lists[2] == lists[3] != []


def network(channels=16):
    layers = [
        nn.Conv2d(3, channels, 1),
        nn.PReLU(channels),
        nn.ChannelShuffle(2),
        nn.PixelShuffle(2),
        nn.PReLU(),
        nn.PixelUnshuffle(4),
    ]
    return nn.Sequential(*layers).eval()


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_loads_with_no_riffle(tmp_path, strict):
    theirs, x = network(64), torch.randn(2, 3, 64, 64)
    program = torch.export.export(rt.convert(copy.deepcopy(theirs)), (x,), strict=strict)
    assert "riffle" not in program.graph_module.code
    torch.export.save(program, tmp_path / "model.pt2")
    torch.save((x, theirs(x)), tmp_path / "data")
    code = "import sys; sys.modules['riffle'] = None; import torch; x, y = torch.load('data');"
    # A convolution's rounding depends on the number of threads, which another test may have changed.
    code += "torch.testing.assert_close(torch.export.load('model.pt2').module()(x), y)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("traces", [False, True])
def test_onnx_gets_its_own_operators(tmp_path, traces):
    import onnx
    import onnxruntime

    class Functions(nn.Module):
        def forward(self, x):
            return rt.prelu(rt.transpose(rt.channel_shuffle(rt.pixel_shuffle(x, 2, order="dcr"), 2)), 0.5)

    x = torch.randn(2, 3, 64, 64)
    model = rt.convert(nn.Sequential(*network()[:2], *network()[3:], Functions()).eval())
    # The older exporter, which traces, is the only one before 2.5, and has outlived torch.jit.trace.
    options = {} if torch.__version__ < "2.5" else {"dynamo": not traces}
    with torch.no_grad():
        torch.onnx.export(model, (-x,), str(tmp_path / "model.onnx"), input_names=["x"], **options)
    nodes = onnx.load(tmp_path / "model.onnx").graph.node
    assert {node.domain for node in nodes} == {""} and {"PRelu", "DepthToSpace"} <= {
        node.op_type for node in nodes
    }
    (y,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), model(x))


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
@pytest.mark.parametrize("way", ["script", "trace"])
@pytest.mark.parametrize("gradients", [False, True])
def test_torchscript_gets_pytorchs_operators(way, gradients):
    from torchvision.models.shufflenetv2 import InvertedResidual

    theirs, x, file = (
        network().append(InvertedResidual(64, 64, 1)).eval(),
        torch.randn(2, 3, 8, 8),
        io.BytesIO(),
    )
    ours = rt.convert(copy.deepcopy(theirs))
    with torch.set_grad_enabled(gradients), warnings.catch_warnings():
        warnings.simplefilter("error", torch.jit.TracerWarning)
        torch.jit.save(torch.jit.script(ours) if way == "script" else torch.jit.trace(ours, x), file)
        assert torch.equal(torch.jit.load(io.BytesIO(file.getvalue()))(-x), theirs(-x))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def riffles_operators(model, x):
    """How many the compiler gets, in a graph that gives stock's result."""
    torch.compiler.reset()
    targets = []

    def backend(graph, inputs):
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return graph

    compiled = torch.compile(rt.convert(copy.deepcopy(model)), backend=backend, fullgraph=True)
    assert torch.equal(compiled(x), model(x))
    return sum("riffle" in target for target in targets)


@pytest.mark.parametrize(("size", "shuffles"), [(8, 0), (64, 2)])
def test_the_compiler_gets_prelu_and_riffle_keeps_large_cpu_shuffles(two_threads, device, size, shuffles):
    x = torch.randn(2, 3, size, size, device=device)
    assert riffles_operators(network(64).to(device), x) == shuffles * (device == "cpu")


def test_the_compiler_gets_the_shuffles_of_images(two_threads):
    deep, image = torch.randn(1, 12, 128, 128), torch.randn(1, 3, 256, 256)
    assert riffles_operators(nn.PixelShuffle(2), deep) == 0
    assert riffles_operators(nn.PixelShuffle(2), deep.contiguous(memory_format=torch.channels_last)) == 1
    assert riffles_operators(nn.PixelUnshuffle(2), image) == 0


@every_format
def test_a_compiled_training_step_agrees_through_riffles_shuffle(two_threads, memory_format):
    torch.compiler.reset()
    theirs = network(64).to(memory_format=memory_format)
    del theirs[2]  # the compiler's own channel shuffle forgets the memory format
    ours = torch.compile(rt.convert(copy.deepcopy(theirs)), fullgraph=True, dynamic=True)
    for size in 64, 72:
        x = torch.randn(2, 3, size, 64).contiguous(memory_format=memory_format)
        results = [
            (y := m(x), torch.autograd.grad(y.square().mean(), list(m.parameters()))) for m in (ours, theirs)
        ]
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
        assert results[0][0].stride() == results[1][0].stride()
