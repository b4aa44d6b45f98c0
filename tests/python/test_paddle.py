"""riffle.paddle, beside Paddle's own layers and operators."""

import copy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import riffle
from riffle import _core, _libraries

paddle = pytest.importorskip("paddle")
rp = pytest.importorskip("riffle.paddle")
nn = paddle.nn

LARGE, SMALL = [2, 24, 1920, 24], [1, 24, 2, 24]
every_format = pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])


@pytest.fixture(autouse=True)
def kernel_calls(monkeypatch):
    """The names of the calls that reached Riffle's kernels."""
    paddle.seed(0)
    calls, run, backward = [], _core.run, _core.prelu_backward
    monkeypatch.setattr(_core, "run", lambda name, *rest: (run(name, *rest), calls.append(name))[0])
    monkeypatch.setattr(_core, "prelu_backward", lambda *rest: (backward(*rest), calls.append("backward"))[0])
    return calls


def leaf(shape, dtype="float32"):
    x = paddle.randn(shape, dtype)
    x.stop_gradient = False
    return x


def assert_equal(ours, theirs):
    np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


def assert_close(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(
            a.numpy(), b.numpy(), rtol=1e-3, atol=1e-3 * float(b.abs().max()), strict=True
        )


def network(data_format="NCHW"):
    options = {"data_format": data_format}
    model = nn.Sequential(
        nn.Conv2D(24, 32, 1, **options),
        nn.PReLU(32, **options),
        nn.Sequential(nn.ChannelShuffle(2, **options), nn.PixelShuffle(2, **options), nn.PReLU()),
        nn.PixelUnshuffle(4, **options),
    )
    model[1]._weight.set_value(paddle.randn([32]))
    return model


@every_format
@pytest.mark.parametrize("shape", [LARGE, SMALL])
@pytest.mark.parametrize(
    ("name", "count"),
    [("PReLU", 1), ("PReLU", 24), ("PixelShuffle", 2), ("PixelUnshuffle", 2), ("ChannelShuffle", 3)],
)
def test_a_layer_agrees_with_paddles_and_takes_large_tensors(kernel_calls, name, count, shape, data_format):
    theirs, ours = (getattr(space, name)(count, data_format=data_format) for space in (nn, rp))
    for slope in theirs.parameters():
        slope.set_value(paddle.randn(slope.shape))
    assert ours.set_state_dict(theirs.state_dict()) == ([], [])
    x = leaf(shape)
    y, expected = ours(x), theirs(x)
    assert_equal(y, expected)
    dy = paddle.randn(y.shape)
    found = paddle.grad(y, [x, *ours.parameters()], dy)
    wanted = paddle.grad(expected, [x, *theirs.parameters()], dy)
    assert_equal(found[0], wanted[0])
    assert_close(found, wanted)
    assert len(kernel_calls) == (2 if shape == LARGE else 0)


@pytest.mark.parametrize(
    ("make", "shape", "dtype"),
    [
        (lambda space: space.PReLU(5), LARGE, "float32"),
        (lambda space: space.PReLU(24, data_format="CHW"), LARGE, "float32"),
        (lambda space: space.PixelShuffle(5), LARGE, "float32"),
        (lambda space: space.PixelShuffle(2), [2, *LARGE], "float32"),
        (lambda space: space.PixelShuffle(2), LARGE, "int32"),
        (lambda space: space.PixelUnshuffle(5), LARGE, "float32"),
        (lambda space: space.ChannelShuffle(5), LARGE, "float32"),
    ],
)
def test_a_layer_fails_as_paddles_does(make, shape, dtype):
    errors = []
    for space in nn, rp:
        with pytest.raises((AssertionError, RuntimeError, ValueError)) as error:
            make(space)(paddle.ones(shape, dtype))
        errors.append((error.type, str(error.value)))
    assert errors[0] == errors[1]


@every_format
def test_convert_keeps_the_state_and_the_hooks_and_revert_undoes_it(kernel_calls, data_format):
    theirs, x, seen = network(data_format), paddle.randn(LARGE), []
    ours = copy.deepcopy(theirs)
    ours[1].register_forward_post_hook(lambda layer, inputs, output: seen.append(output.shape))
    assert rp.convert(ours) is ours
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for model in ours, theirs:
        model(x).square().mean().backward()
    assert len(kernel_calls) == 10 and len(seen) == 1
    assert_close(*([parameter.grad for parameter in model.parameters()] for model in (ours, theirs)))
    with paddle.no_grad():
        assert_equal(ours(x), theirs(x))
    assert list(map(type, rp.revert(ours).sublayers())) == list(map(type, theirs.sublayers()))


def test_convert_leaves_subclasses_and_refuses_other_things():
    class Mine(nn.PReLU):
        pass

    assert type(rp.convert(Mine())) is Mine
    with pytest.raises(TypeError, match="convert: model is a list; expected a paddle"):
        rp.convert([])


class Functions(nn.Layer):
    def __init__(self):
        super().__init__()
        self.slope = self.create_parameter([128])

    def forward(self, x):
        x = rp.prelu(rp.channel_unshuffle(x, 4), self.slope)
        x = rp.pixel_unshuffle(rp.pixel_shuffle(x, 2, order="dcr"), 2)
        return rp.prelu(rp.channel_shuffle(rp.transpose(x, [0, 2, 3, 1]), 2, layout="nhwc"), 0.5)


@pytest.mark.parametrize(
    ("make", "shape", "declared"),
    [(network, LARGE, [None, *LARGE[1:]]), (Functions, [2, 128, 4, 6], [None, 128, None, None])],
)
def test_a_saved_static_graph_loads_with_no_riffle(tmp_path, make, shape, declared):
    model, x = rp.convert(make()), paddle.randn(shape)
    np.savez(tmp_path / "data", x=x.numpy(), y=model(x).numpy())
    paddle.jit.save(model, str(tmp_path / "model"), [paddle.static.InputSpec(declared)])
    program = """if True:
        import sys, numpy, paddle
        data = numpy.load("data.npz")
        y = paddle.jit.load("model")(paddle.to_tensor(data["x"]))
        assert numpy.array_equal(y.numpy(), data["y"]) and "riffle" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize("full_graph", [False, True])
def test_to_static_gets_paddles_operators(kernel_calls, full_graph):
    model, x = rp.convert(nn.Sequential(network(), Functions())), leaf(LARGE)
    expected = model(x)
    wanted = paddle.grad(expected.sum(), x)
    kernel_calls.clear()
    y = paddle.jit.to_static(model, full_graph=full_graph, backend=None)(x)
    assert_equal(y, expected)
    y.sum().backward()
    assert_close([x.grad], wanted)
    assert kernel_calls == []


def test_to_static_may_run_a_graph_that_it_finds_too_small_eagerly():
    model, x = rp.convert(network()), paddle.randn(LARGE)
    expected = model(x)
    assert_equal(paddle.jit.to_static(model, full_graph=False, backend=None)(x), expected)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("channel_shuffle", {}),
        ("channel_unshuffle", {}),
        ("pixel_shuffle", {"order": "dcr"}),
        ("pixel_unshuffle", {"order": "crd"}),
    ],
)
def test_a_shuffles_gradient_puts_each_element_back(name, options, layout):
    x = leaf([2, 8, 6, 12])
    y = getattr(rp, name)(x, 2, layout=layout, **options)
    np.testing.assert_array_equal(y.numpy(), getattr(riffle, name)(x.numpy(), 2, layout=layout, **options))
    assert_equal(paddle.grad(y, x, y.detach())[0], x)


def first_and_second_derivatives(function, leaves):
    y = function(*leaves)
    plain = paddle.grad(y.square().sum(), leaves, retain_graph=True)
    first = paddle.grad(y.square().sum(), leaves, create_graph=True)
    return [y, *plain, *first, *paddle.grad(sum(each.square().sum() for each in first), leaves)]


@pytest.mark.parametrize(
    ("mode", "layout", "shape", "lined_up"),
    [
        ("channel", "nchw", [3], [3, 1]),
        ("channel", "nhwc", [4], [4]),
        ("all", "nchw", [1], [1]),
        ("element", "nchw", [1, 3, 4], [3, 4]),
        ("broadcast", "nchw", [2, 3, 4], [2, 3, 4]),
    ],
)
def test_prelu_and_transpose_can_be_differentiated_twice(mode, layout, shape, lined_up):
    leaves = [leaf([2, 3, 4], "float64"), leaf(shape, "float64")]

    def ours(x, slope):
        return rp.transpose(rp.prelu(x, slope, mode=mode, layout=layout), [1, -1, 0])

    def theirs(x, slope):
        positive = (x > 0).astype(x.dtype)
        return (x * positive + x * (1 - positive) * slope.reshape(lined_up)).transpose([1, 2, 0])

    assert_close(first_and_second_derivatives(ours, leaves), first_and_second_derivatives(theirs, leaves))


def test_prelu_gives_only_the_gradients_that_are_wanted():
    x, slope = paddle.to_tensor([[-2.0, 3.0]]), paddle.to_tensor([0.25], stop_gradient=False)
    rp.prelu(x, slope).sum().backward()
    assert x.grad is None and slope.grad.tolist() == [-2]
    x.stop_gradient = False
    rp.prelu(x, 0.5).sum().backward()
    assert x.grad.tolist() == [[0.5, 1]]


@pytest.mark.parametrize(("wanted", "gradient"), [(0, [[0.25, 1]]), (1, [-2])])
def test_paddle_grad_may_ask_for_one_of_prelus_gradients(wanted, gradient):
    leaves = [paddle.to_tensor(values, stop_gradient=False) for values in ([[-2.0, 3.0]], [0.25])]
    assert paddle.grad(rp.prelu(leaves[0] * 1, leaves[1]), leaves[wanted])[0].tolist() == gradient
    assert [each.grad for each in leaves] == [None, None]


def test_hooks_on_prelus_inputs_run_once():
    x, slope, seen = leaf([2, 3]), leaf([3]), []
    for tensor in x, slope:
        tensor.register_hook(lambda gradient: seen.append(len(gradient.shape)))
    rp.prelu(x, slope).sum().backward()
    assert sorted(seen) == [1, 2]


@pytest.mark.parametrize("prelu", [nn.functional.prelu, rp.prelu])
@pytest.mark.parametrize("overwrite", [lambda x: x.scale_(2), lambda x: riffle.prelu(x, -1.0, out=x)])
def test_overwriting_a_tensor_that_backward_needs_is_an_error(prelu, overwrite):
    x = leaf([2, 3]) * 1
    y = prelu(x, leaf([3]))
    with paddle.no_grad():
        overwrite(x.detach())
    with pytest.raises((RuntimeError, OSError), match="modified by an inplace operation"):
        y.sum().backward()


def test_the_functions_name_a_wrong_argument():
    x = leaf([1, 6, 2, 2])
    with pytest.raises(TypeError, match="transpose: x is a ndarray; expected a Paddle tensor"):
        rp.transpose(x.numpy())
    with pytest.raises(TypeError, match="prelu: slope is a list"):
        rp.prelu(x, [1.0])
    with pytest.raises(ValueError, match="6 channels are not divisible"):
        rp.pixel_shuffle(x, 2)


def test_a_gpu_tensors_stream_is_asked_for_by_a_place_that_paddle_takes():
    """A model of Paddle 3.3's current_stream, for lack of a GPU build."""

    class CUDAPlace(int):
        pass

    def current_stream(place):
        if not isinstance(place, CUDAPlace):
            raise TypeError("device should be gpu")
        return SimpleNamespace(stream_base=SimpleNamespace(raw_stream=1000 + place))

    module = SimpleNamespace(CUDAPlace=CUDAPlace, device=SimpleNamespace(current_stream=current_stream))
    tensor = SimpleNamespace(place=SimpleNamespace(gpu_device_id=lambda: 3))
    assert _libraries._Paddle(module).stream(tensor) == 1003


def test_gpu_work_follows_the_current_stream():
    if not (paddle.device.cuda.device_count() and "cuda" in riffle.backends()):
        pytest.skip("no CUDA device in Paddle")
    with paddle.device.stream_guard(paddle.device.Stream()):
        x = paddle.randn([4096, 4096])
        for _ in range(8):
            x = x @ x / 64
        assert_equal(rp.transpose(x), x.t())
