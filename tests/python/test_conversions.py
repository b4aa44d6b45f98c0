"""Chains that convert, pad and concatenate, beside NumPy in float32."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import torch
from kit import large, operators_in, random, run_example

import riffle
import riffle.torch as rt

TYPES = {
    "u8": np.uint8,
    "i8": np.int8,
    "u16": np.uint16,
    "i16": np.int16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
F = np.float32
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def stored(t, name, rounding="even", saturate=True):
    if name[0] in "ui":
        whole = {"even": np.rint(t), "half_up": np.floor(t + F(0.5)), "truncate": np.trunc(t)}[rounding]
        limits = np.iinfo(TYPES[name])
        t = np.clip(np.nan_to_num(whole), limits.min, limits.max)
    elif name.startswith("f8") and saturate:
        largest = F(ml_dtypes.finfo(TYPES[name]).max)
        t = np.clip(t, -largest, largest)
    return t.astype(TYPES[name])


def every_value(name):
    size = np.dtype(TYPES[name]).itemsize
    if size == 4:
        return np.concatenate([random((1 << 16,), F), np.arange(-700, 700, 0.25, F)])
    return np.arange(256**size).astype(f"u{size}").view(TYPES[name])


def tensor(array, device):
    return torch.from_numpy(array.view("u1")).view(getattr(torch, array.dtype.name)).to(device)


def assert_same(ours, expected):
    """The same bits, but for a NaN's."""
    if isinstance(ours, torch.Tensor):
        assert str(ours.dtype) == f"torch.{expected.dtype.name}"
        ours = ours.cpu().view(torch.uint8).numpy().view(expected.dtype)
    assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
    bits = f"u{expected.itemsize}"
    both_nan = np.isnan(ours.astype(F)) & np.isnan(expected.astype(F))
    np.testing.assert_array_equal(ours.view(bits)[~both_nan], expected.view(bits)[~both_nan])


def conversions(t, to):
    """Each step on a chain, with NumPy's result for the values t."""
    zero = 0 if to.startswith("f8") else 3
    for rounding, saturate in ("even", True), ("half_up", False), ("truncate", True):
        options = {"rounding": rounding, "saturate": saturate}
        yield lambda c, options=options: c.cast(to, **options), stored(t, to, **options)
    yield lambda c: c.cast(to, scale=0.3), stored(t * F(0.3), to)
    yield lambda c: c.cast(to, scale=1.7, shift=-0.1), stored(t * F(1.7) + F(-0.1), to)
    yield lambda c: c.cast(to, shift=0.5, clamp=(-3, 77)), stored(np.clip(t + F(0.5), -3, 77), to)
    yield lambda c: c.normalize(to, 123.675, 58.395), stored((t - F(123.675)) / F(58.395), to)
    yield lambda c: c.dequantize(to, 0.37, 5), stored((t - F(5)) * F(0.37), to)
    quotient = t / F(0.37)
    yield lambda c: c.quantize(to, 0.37, zero), stored(np.rint(quotient) + F(zero) if zero else quotient, to)


@pytest.mark.parametrize(("source", "to"), list(itertools.product(TYPES, TYPES)))
def test_every_value_converts_as_in_numpy(device, source, to):
    x = every_value(source)
    for step, expected in conversions(x.astype(F), to):
        assert_same(step(riffle.Chain(x if device == "cpu" else tensor(x, device))).run(), expected)


@pytest.mark.parametrize("to", TYPES)
def test_pytorchs_operators_stand_in_with_the_same_bits(device, to):
    x = every_value("f16")
    for step, expected in conversions(x.astype(F), to):
        with torch.overrides.BaseTorchFunctionMode():
            y = step(rt.Chain(tensor(x, device))).run()
        assert_same(y, expected)


def test_a_frame_becomes_a_letterboxed_tensor_in_one_pass(device):
    frame, mean, std = random((1, 36, 64, 3), np.uint8), [123.7, 116.3, 103.5], np.array([58.4, 57.1, 57.4])
    chain = riffle.Chain(frame if device == "cpu" else tensor(frame, device))
    chain.pad(1, 14, 14, 114).flip(3).transpose((0, 3, 1, 2))
    chain.normalize("f16", mean, std if device == "cpu" else tensor(std, device))
    planes = np.pad(frame, [(0, 0), (14, 14), (0, 0), (0, 0)], constant_values=114)[..., ::-1].transpose(
        0, 3, 1, 2
    )
    assert_same(chain.run(), ((planes - F(mean)[:, None, None]) / F(std)[:, None, None]).astype(np.float16))
    assert chain.describe().startswith("kernel: ")


def test_int8_prelu_is_one_pass(device):
    x, scale, slope = (
        random((2, 9, 5, 7), np.int8),
        np.linspace(0.1, 0.5, 9, dtype=F),
        np.linspace(-1, 1, 9, dtype=F),
    )
    zero_points = np.arange(9, dtype=np.int8)
    chain = riffle.Chain(tensor(x, device)).dequantize("f32", scale.tolist(), tensor(zero_points, device))
    chain.prelu(tensor(slope, device)).quantize(torch.int8, 0.25, -3)
    t = (x - F(zero_points)[:, None, None]) * scale[:, None, None]
    assert_same(
        chain.run(), stored(np.rint(np.where(t > 0, t, t * slope[:, None, None]) / F(0.25)) - 3, "i8")
    )
    assert chain.describe().startswith("kernel: ")


def test_conversions_that_need_several_passes_equal_their_steps():
    x = np.random.default_rng(0).normal(size=(6, 50)).astype(F)
    chain = riffle.Chain(x).cast(np.float16).prelu(0.3).pad(0, 1, 2, -7).cast("f32", scale=range(50))
    half = x.astype(np.float16)
    padded = np.pad(np.where(half > 0, half, half * np.float16(0.3)), [(1, 2), (0, 0)], constant_values=-7)
    assert_same(chain.run(), padded * np.arange(50, dtype=F))
    assert chain.describe().startswith("passes: 3")


def add_random_step(rng, chain, x):
    """Gives NumPy's result."""
    axis, kind = int(rng.integers(x.ndim)), rng.integers(6)
    values = rng.uniform(0.5, 2, x.shape[axis]).astype(F)
    along = values.reshape(-1, *[1] * (x.ndim - 1 - axis))
    if kind == 0:
        sides = [tuple(rng.integers(3, size=2)) if each == axis else (0, 0) for each in range(x.ndim)]
        chain.pad(axis, *sides[axis], 3)
        return np.pad(x, sides, constant_values=3)
    if kind == 1:
        chain.slice(axis, None, None, -2)
        return np.flip(x, axis).take(range(0, x.shape[axis], 2), axis)
    if kind == 2:
        perm = rng.permutation(x.ndim)
        chain.transpose(perm).reshape(x.shape)
        return x.transpose(perm).reshape(x.shape)
    if kind == 3 and x.dtype in (np.float16, F):
        chain.prelu(along.astype(x.dtype), mode="broadcast")
        return np.where(x > 0, x, x * along.astype(x.dtype))
    to = str(rng.choice(["f32", "f32", "f16", "i8"]))
    chain.normalize(to, 1, values if kind == 4 else values.tolist(), axis=axis)
    return stored((x.astype(F) - 1) / along, to)


def test_random_chains_of_any_number_of_passes_equal_numpy():
    rng = np.random.default_rng(14)
    passes = set()
    for _ in range(600):
        a, b = (rng.normal(0, 9, size=(3, 5, n, 7)).astype(np.float16) for n in rng.integers(1, 12, size=2))
        chain, expected = riffle.Chain.concat([a, b], 2), np.concatenate([a, b], 2)
        for _ in range(rng.integers(1, 7)):
            expected = add_random_step(rng, chain, expected)
        assert_same(chain.run(), np.ascontiguousarray(expected))
        passes.add(chain.describe().count("kernel: "))
    assert passes >= {1, 2, 3}


def test_an_array_of_parameters_is_read_at_each_run_and_numbers_are_told_apart():
    x, scale = np.ones(4, F), np.array(2, F)
    chain = riffle.Chain(x).cast("f32", scale=scale)
    scale[...] = 5
    assert chain.run().tolist() == [5] * 4
    assert [riffle.Chain(x).cast("i8", scale=s).pad(0, 0, 1, s).run().tolist()[3:] for s in (2, 3)] == [
        [2, 2],
        [3, 3],
    ]


@pytest.mark.parametrize("dtype", ["u1", "?", "f2", "i8", "c16", "S3", "i1,f8"])
def test_geometry_takes_any_element(dtype):
    a, b = (
        np.arange(60).reshape(2, 3, 10).astype(dtype),
        np.arange(40).reshape(2, 10, 2).astype(dtype).swapaxes(1, 2),
    )
    chain = riffle.Chain.concat([a, b], -2).pad(-1, 1, 0).pack_channels(4)
    expected = np.zeros((2, 8, 11), dtype)
    expected[:, :5, 1:] = np.concatenate([a, b], 1)
    packed = expected.reshape(2, 2, 4, 11).swapaxes(2, 3)
    assert chain.run().tobytes() == packed.tobytes() and chain.shape == packed.shape
    assert chain.unpack_channels(5).run().tobytes() == expected[:, :5].tobytes()
    assert chain([a[::-1], b[::-1]]).tobytes() == expected[::-1, :5].tobytes()


@pytest.mark.parametrize("value", [1e-7, 0.1, -2.5, 300, 1 + 2**-11, float("nan"), -0.0])
@pytest.mark.parametrize("name", ["f8e4m3", "f8e5m2", "f16", "bf16", "f32"])
def test_a_pads_value_is_rounded_to_the_type(name, value):
    assert_same(
        riffle.Chain(np.zeros(0, TYPES[name])).pad(0, 1, 0, value).run(),
        np.array([value]).astype(TYPES[name]),
    )


def test_a_pil_image_is_an_array():
    image = pytest.importorskip("PIL.Image").fromarray(random((5, 7, 3), np.uint8))
    chain = riffle.Chain(image).transpose((2, 0, 1)).cast("f32")
    assert_same(chain.run(), np.asarray(image).transpose(2, 0, 1).astype(F))
    assert_same(chain(image.rotate(180)), chain.run()[:, ::-1, ::-1])


def test_paddle_gets_its_own_type():
    paddle = pytest.importorskip("paddle")
    x = paddle.to_tensor(random((2, 6), np.uint8))
    y = riffle.Chain(x).cast(paddle.float16, scale=range(6), shift=paddle.ones([6], "float64")).run()
    assert_same(y.numpy(), (x.numpy() * np.arange(6) + 1).astype(np.float16))


IMAGE = np.zeros((1, 3, 4, 4), np.uint8)


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda c: c.cast("f64"), ValueError, "dtype is f64; expected u8"),
        (lambda c: c.cast("half"), ValueError, "dtype is 'half'; expected u8"),
        (lambda c: c.cast(3.5), TypeError, "dtype is 3.5"),
        (lambda c: c.cast("f32", rounding="up"), ValueError, "rounding is 'up'; expected one of even"),
        (lambda c: c.cast("f32", clamp=1), TypeError, "clamp is 1; expected a pair"),
        (lambda c: c.cast("f32", scale=["a"]), TypeError, "scale has the value 'a'"),
        (lambda c: c.cast("f32", scale=[]), ValueError, "scale has 0 values"),
        (lambda c: c.cast("f32", scale=np.ones((3, 3))), ValueError, "scale has shape"),
        (lambda c: c.cast("f32", scale=np.ones(3, complex)), TypeError, "scale has type complex128"),
        (
            lambda c: c.normalize("f32", range(5), 1),
            ValueError,
            "mean has 5 values; expected 1, or the 3 of axis 1",
        ),
        (lambda c: c.normalize("f32", 0, None), ValueError, "std is absent"),
        (lambda c: c.pad(0, 1, 1, 256), ValueError, "value is 256, which the type u8 cannot hold"),
        (
            lambda c: c.cast("f32").prelu(np.ones(3, np.float16)),
            TypeError,
            "slope has type float16; expected float32",
        ),
        (
            lambda c: c.cast("f32").run(np.zeros(IMAGE.shape, np.uint8)),
            TypeError,
            "out has type uint8; expected float32",
        ),
        (
            lambda c: riffle.Chain(IMAGE.astype(">u2")).cast("f32"),
            TypeError,
            "type >u2, which Riffle only moves",
        ),
        (lambda c: riffle.Chain(IMAGE.astype(">f4")).pad(0, 1, 1, 2), ValueError, "only padded with 0"),
        (lambda c: riffle.Chain(IMAGE.astype("i8")).pad(0, 1, 1, 2**62 + 1), ValueError, "holds exactly"),
        (lambda c: c.concat([], 0), ValueError, "arrays is empty"),
        (lambda c: c.concat([IMAGE, IMAGE.astype("i1")], 0), TypeError, "input 2 has type int8"),
        (lambda c: c.concat([IMAGE, IMAGE], 0)(IMAGE), TypeError, "no list of 2 arrays"),
        (lambda c: c.concat([IMAGE, IMAGE], 1)([IMAGE, IMAGE[:, :1]]), ValueError, "input 2 has shape"),
    ],
)
def test_a_mistake_is_named(step, error, words):
    with pytest.raises(error, match=words):
        step(riffle.Chain(IMAGE))


def geometry_and_floats(a, b, mean):
    chain = rt.Chain.concat([a, b], 1).channel_shuffle(2).pad(3, 1, 2, 0.5).normalize("f32", mean, 0.25)
    return chain.prelu(0.5).pack_channels(4).unpack_channels(6).cast("bf16", clamp=(-2, 2)).run()


def the_same_in_pytorch(a, b, mean):
    padded = torch.nn.functional.pad(torch.stack([a, b], 2).flatten(1, 2), (1, 2), value=0.5)
    return torch.nn.functional.leaky_relu((padded - mean[:, None, None]) / 0.25, 0.5).clamp(-2, 2).bfloat16()


@pytest.mark.parametrize("compiled", [False, True])
def test_geometry_and_conversions_between_floats_have_gradients(device, compiled):
    a, b = (large(device, 3, 20, 20, requires_grad=True) for _ in range(2))
    inputs = a, b, torch.randn(6, device=device, requires_grad=True)
    run = (
        torch.compile(geometry_and_floats, backend="aot_eager", fullgraph=True)
        if compiled
        else geometry_and_floats
    )
    ours, theirs = run(*inputs), the_same_in_pytorch(*inputs)
    assert torch.equal(ours, theirs) and ours.is_contiguous()
    dy = torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, inputs, dy) for y in (ours, theirs)), rtol=1e-3, atol=1e-2
    )


def test_riffle_torch_runs_its_own_kernels_where_no_gradient_is_recorded(device):
    inputs = large(device, 3, 20, 20), large(device, 3, 20, 20), torch.randn(6, device=device)
    assert torch.equal(geometry_and_floats(*inputs), the_same_in_pytorch(*inputs))
    assert not operators_in(lambda: geometry_and_floats(*inputs)) & {"aten::cat", "aten::div", "aten::sub"}


def test_the_upscaler_gives_the_same_frames(device):
    assert "the frames are the same" in run_example("upscale_frame", "--device", device, "--frames", "2")


def test_a_vit_gets_the_pixels_of_its_own_processor():
    pytest.importorskip("transformers")
    assert "the pixels and the answers are the same" in run_example("vit")
