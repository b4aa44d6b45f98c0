"""The module on each library's arrays."""

import ml_dtypes
import numpy as np
import pytest
import torch
from kit import random

import riffle


@pytest.mark.parametrize(
    "dtype",
    [
        *("?", "i1", "u2", "f2", ">f4", "c8", "c16", "M8[s]", "S4", "S3", "i2,i2", "i1,f8", "f4,f4,f4"),
        *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn),
    ],
)
def test_numpy_bits_move_whatever_the_type_and_strides(dtype):
    x = random((5, 12, 7), dtype)[::-1, 1::2]
    x.flags.writeable = False
    y = riffle.transpose(x, (2, 0, -2))
    assert (type(y), y.dtype, y.flags.c_contiguous) == (np.ndarray, x.dtype, True)
    assert y.tobytes() == x.transpose(2, 0, 1).tobytes()
    shuffled = riffle.channel_shuffle(x, 2, out=np.empty(x.shape, x.dtype, "F"))
    assert shuffled.tobytes() == x[:, [0, 3, 1, 4, 2, 5]].tobytes()


def test_numpy_bfloat16_goes_through_prelu():
    x = np.linspace(-3, 3, 60).astype(ml_dtypes.bfloat16).reshape(2, 3, 10)
    slope = np.array([0.1, 0.2, -0.3], ml_dtypes.bfloat16)
    assert riffle.prelu(x, slope).tobytes() == np.where(x > 0, x, x * slope[:, None]).tobytes()


def test_scalars_broadcasts_and_empty_arrays_work():
    assert riffle.transpose(np.array(3.0)) == 3
    assert riffle.prelu(np.float32([-2]), np.float32(0.5), mode="all") == -1
    assert riffle.transpose(np.broadcast_to(np.arange(3), (2, 3))).tolist() == [[0, 0], [1, 1], [2, 2]]
    assert riffle.pixel_shuffle(np.empty((0, 8, 2, 3)), 2).shape == (0, 2, 4, 6)
    assert riffle.prelu_backward(np.empty((0, 2)), np.ones(2), np.empty((0, 2)))[1].tolist() == [0, 0]


def test_out_is_written_in_place_and_returned():
    x = np.arange(-6, 6, dtype=np.float32).reshape(2, 6)
    wide = np.zeros((2, 12), np.float32)
    half = wide[:, 6:]
    assert riffle.channel_shuffle(x, 2, out=half) is half
    assert wide[0].tolist() == [0] * 6 + [-6, -3, -5, -2, -4, -1]
    assert riffle.prelu(x, np.float32([0.5]), out=x) is x
    assert x[0, 0] == -3


def test_any_library_with_dlpack_is_read():
    class Wrapped:
        def __dlpack__(self):
            return torch.arange(6).reshape(2, 3).__dlpack__()

    assert riffle.transpose(Wrapped(), out=np.empty((3, 2), np.int64)).tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(TypeError, match="pass out"):
        riffle.transpose(Wrapped())


def packed_field(values):
    field = np.zeros(values.shape, [("flag", "i1"), ("value", values.dtype)])["value"]
    field[...] = values
    return field


def two_bytes_in(values):
    return np.frombuffer(bytearray(b"--" + values.tobytes()), values.dtype, offset=2).reshape(values.shape)


@pytest.mark.parametrize("misplace", [packed_field, two_bytes_in])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_misaligned_arrays_work_as_any_argument(misplace, dtype):
    arrays = x, slope, dy = [
        np.random.default_rng(0).normal(size=s).astype(dtype) for s in ((2, 3, 5), 3, (2, 3, 5))
    ]
    loose_x, loose_slope, loose_dy = map(misplace, arrays)
    assert not loose_x.flags.aligned
    assert np.array_equal(riffle.transpose(loose_x), x.T)
    for ours, expected in zip(
        riffle.prelu_backward(loose_x, loose_slope, loose_dy),
        riffle.prelu_backward(x, slope, dy),
        strict=True,
    ):
        assert np.array_equal(ours, expected)
    assert riffle.prelu(loose_x, loose_slope, out=loose_x) is loose_x
    assert np.array_equal(loose_x, np.where(x > 0, x, x * slope[:, None]))


def test_a_misaligned_tensor_works():
    x = torch.frombuffer(bytearray(b"--" + np.arange(6, dtype="f4").tobytes()), dtype=torch.float32, offset=2)
    assert riffle.transpose(x.view(2, 3)).tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_plain_number_is_a_scalar_slope(device):
    for x in np.float16([[-2, 3]]), np.float64([[-2, 3]]), torch.tensor([[-2, 3]], device=device).bfloat16():
        assert riffle.prelu(x, 0.25).tolist() == [[-0.5, 3]]
        assert riffle.Chain(x).prelu(2, mode="element").run().tolist() == [[-4, 3]]
        assert riffle.prelu_backward(x, 0.25, x)[1] == 4


def test_subclasses_that_hold_more_than_data_are_refused(tmp_path):
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])
    with pytest.raises(TypeError, match="x cannot be used: it is a MaskedArray"):
        riffle.transpose(masked)
    with pytest.raises(TypeError, match="out cannot be used: it is a MaskedArray"):
        riffle.transpose(masked.data.copy(), out=masked)
    with pytest.warns(UserWarning, match="prototype"), pytest.raises(TypeError, match="it is a MaskedTensor"):
        riffle.transpose(torch.masked.masked_tensor(torch.ones(2), torch.tensor([True, False])))

    class Labelled(torch.Tensor):
        pass

    mapped = np.memmap(tmp_path / "file", "i8", "w+", shape=(2, 2))
    mapped[:] = masked.data
    for x in mapped, masked.data.view(np.recarray), torch.tensor(masked.data).as_subclass(Labelled):
        assert riffle.transpose(x).tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        (">u2", torch.uint16, False),
        ("<u2", torch.uint16, True),
        ("M8[s]", torch.uint64, False),
        ("S1", torch.uint8, False),
        (ml_dtypes.float8_e4m3fn, torch.float8_e5m2, False),
        (ml_dtypes.float8_e4m3fn, torch.float8_e4m3fn, True),
        (ml_dtypes.bfloat16, torch.bfloat16, True),
    ],
)
def test_types_must_agree_across_libraries(ours, theirs, same):
    x, out = np.ones(3, ours), torch.zeros(3, dtype=theirs)
    if same:
        assert riffle.transpose(x, out=out).float().tolist() == [1, 1, 1]
    else:
        with pytest.raises(ValueError, match="out has type"):
            riffle.transpose(x, out=out)
        assert not out.view(torch.uint8).any()


def test_an_immutable_out_is_refused():
    class ReadOnly:
        def __getitem__(self, index):
            return 0

        def __dlpack__(self):
            return torch.zeros(()).__dlpack__()

    for out in np.float32(0), ReadOnly():
        with pytest.raises(ValueError, match="out is read-only"):
            riffle.transpose(np.ones((), "f4"), out=out)


def test_jax_arrays_are_read_and_never_written():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        x = jax.numpy.arange(4.0).reshape(2, 2)
        assert riffle.transpose(x).tolist() == [[0, 2], [1, 3]]
        with pytest.raises(ValueError, match="out is read-only"):
            riffle.transpose(np.ones((2, 2), "f4"), out=x)
        assert x.tolist() == [[0, 1], [2, 3]]


def test_a_forward_mode_derivative_is_never_dropped():
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        assert riffle.transpose(torch.ones(2)).tolist() == [1, 1]
        with pytest.raises(ValueError, match="forward-mode derivative"):
            riffle.transpose(forward_ad.make_dual(torch.ones(2), torch.ones(2)))


def test_contiguous_copies_only_what_is_not():
    x = random((4, 1, 6), "i2")
    for dense in x, x[:0, :, ::2], x[1:2], x.transpose(1, 0, 2):
        assert riffle.contiguous(dense) is dense
    for view in x.T, x[::-1, :, ::2], np.broadcast_to(x, (4, 3, 6)):
        y = riffle.contiguous(view)
        assert y.flags.c_contiguous and np.array_equal(y, view)


@pytest.mark.parametrize(
    ("rank", "memory_format"),
    [(3, torch.contiguous_format), (4, torch.channels_last), (5, torch.channels_last_3d)],
)
def test_contiguous_takes_pytorchs_memory_formats(device, rank, memory_format):
    x = torch.randn([2, 3, 4, 5, 6][:rank], device=device).transpose(0, -1)
    y, expected = riffle.contiguous(x, memory_format), x.contiguous(memory_format=memory_format)
    assert torch.equal(y, expected) and y.stride() == expected.stride()
    assert riffle.contiguous(y, memory_format=memory_format) is y


def test_a_result_is_an_ordinary_tensor(device):
    assert riffle.transpose(torch.ones(2, 3, device=device)).resize_(100).shape == (100,)
    with torch.inference_mode():
        assert riffle.transpose(torch.ones(2, 3, device=device)).is_inference()


def test_a_repeated_call_sees_what_has_changed_since():
    x = np.arange(64, dtype=np.float32).reshape(4, 4, 4)
    perm = [0, 2, 1]
    for _ in range(2):
        for view in x, x.view(np.int32), x[::-1], x.transpose(1, 0, 2), x[:, :2], x.astype(np.float64):
            for constant in (0, 2, 1), (2, 0, 1):
                y = riffle.transpose(view, constant)
                assert y.dtype == view.dtype and np.array_equal(y, view.transpose(constant))
        for _ in range(2):
            assert np.array_equal(riffle.transpose(x, perm), x.transpose(perm))
            perm.reverse()


def test_plans_are_not_confused_or_lost_among_many_shapes():
    x = random((40, 40), "u1")
    for rows in range(1, 21):
        for columns in range(1, 21):
            for view in x[:rows, :columns], x[:rows, : 2 * columns : 2], x.view("i1")[:rows, :columns].T:
                assert np.array_equal(riffle.transpose(view), view.T)


X = np.ones((1, 4, 2, 2), np.float32)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda out: riffle.transpose([1], out=out), TypeError, "x cannot be used: it is a list"),
        (lambda out: riffle.transpose(X, (), out=out), ValueError, "perm"),
        (lambda out: riffle.transpose(X, 3, out=out), TypeError, "perm is 3"),
        (lambda out: riffle.transpose(X, (0, 1, 2, 2), out=out), ValueError, "repeats"),
        (lambda out: riffle.transpose(X.astype(object), out=out), TypeError, "object"),
        (lambda out: riffle.transpose(torch.ones([1] * 33)), ValueError, "rank 33"),
        (lambda out: riffle.channel_shuffle(X, 2.0, out=out), TypeError, "groups"),
        (lambda out: riffle.channel_shuffle(X, 2, layout="chwn", out=out), ValueError, "layout is 'chwn'"),
        (lambda out: riffle.channel_shuffle(out, 2, out=out), ValueError, "overlaps"),
        (
            lambda out: riffle.channel_shuffle(X, 2, out=np.broadcast_to(out, X.shape)),
            ValueError,
            "read-only",
        ),
        (lambda out: riffle.pixel_shuffle(X, 10**10, out=out), ValueError, "10000000000"),
        (lambda out: riffle.pixel_shuffle(X, 10**30, out=out), ValueError, "overflows"),
        (lambda out: riffle.pixel_shuffle(X, 2, out=out), ValueError, r"expected \[1, 1, 4, 4\]"),
        (lambda out: riffle.prelu(X, np.ones(4), out=out), TypeError, "float64; expected x's, float32"),
        (
            lambda out: riffle.prelu(X, torch.ones(4).half(), out=out),
            ValueError,
            "f16; expected the input's, f32",
        ),
        (lambda out: riffle.prelu(X, torch.ones(4, requires_grad=True), out=out), ValueError, "riffle.torch"),
        (lambda out: riffle.prelu(X, "0.25", out=out), TypeError, "slope cannot be used"),
        (lambda out: riffle.prelu(X, None, out=out), TypeError, "slope cannot be used"),
        (lambda out: riffle.prelu(X.astype("u1"), -1), ValueError, "type u8; expected f16"),
        (lambda out: riffle.transpose(None, out=out), TypeError, "x cannot be used"),
        (lambda out: riffle.transpose(torch.ones(2, 2).to_sparse()), ValueError, "sparse"),
        (lambda out: torch.func.vmap(riffle.transpose)(torch.ones(2, 2)), ValueError, "riffle.torch"),
        (lambda out: riffle.contiguous(X, torch.channels_last), TypeError, "needs a PyTorch tensor"),
        (lambda out: riffle.contiguous(X, "C"), TypeError, "memory_format is 'C'"),
        (lambda out: riffle.contiguous(torch.ones(2), torch.channels_last), ValueError, "rank 1; expected 4"),
        (lambda out: riffle.transpose(torch.ones(2, dtype=torch.cfloat).conj()), ValueError, "conjugation"),
        (lambda out: riffle.transpose(torch.ones(2, device="meta")), ValueError, "x cannot be used"),
        (lambda out: riffle.set_num_threads(0), ValueError, "n is 0"),
    ],
)
def test_wrong_arguments_raise_and_leave_the_output(call, kind, words):
    out = np.zeros_like(X)
    with pytest.raises(kind, match=words):
        call(out)
    assert not out.any()


def test_writing_out_is_seen_by_autograd():
    saved = torch.ones(3)
    y = (torch.ones(3, requires_grad=True) * saved).sum()
    riffle.transpose(torch.zeros(3), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
class TestCuda:
    def test_work_follows_pytorchs_current_stream(self, device):
        x = torch.zeros(512, 512, device=device)
        riffle.transpose(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)
            assert riffle.transpose(x.fill_(1)).all()

    def test_calls_are_captured_in_a_graph(self, device):
        x, slope, graph = (
            torch.zeros(8, 4, 999, device=device),
            torch.ones(4, device=device),
            torch.cuda.CUDAGraph(),
        )
        with torch.cuda.graph(graph):
            _, dslope = riffle.prelu_backward(x, slope, x)
        x.fill_(-1)
        graph.replay()
        assert dslope.tolist() == [8 * 999] * 4

    def test_cupy_arrays_work_on_their_current_stream(self, device):
        cupy = pytest.importorskip("cupy")
        with cupy.cuda.Stream(non_blocking=True):
            x = cupy.random.standard_normal((64, 300, 200), dtype="f4")[:, ::-1]
            y = riffle.transpose(x, (0, 2, 1))
            assert isinstance(y, cupy.ndarray) and bool((y == x.transpose(0, 2, 1)).all())
            dx, _ = riffle.prelu_backward(x, torch.full((1,), 0.5, device=device), x)
            assert bool((dx == cupy.where(x > 0, x, x / 2)).all())

    def test_an_array_on_another_device_is_refused(self, device):
        with pytest.raises(ValueError, match="slope is on the CPU, and x is on cuda:0"):
            riffle.prelu(torch.ones(2, device=device), torch.ones(1))
