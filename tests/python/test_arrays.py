"""The module on each library's arrays."""

import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
import torch

import riffle


def random(shape, dtype):
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, size, dtype=np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize(
    "dtype",
    ["?", "i1", "u2", "f2", ">f4", "c8", "c16", "M8[s]", "S4", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn],
)
def test_numpy_bits_move_whatever_the_type_and_strides(dtype):
    x = random((5, 12, 7), dtype)[::-1, 1::2]
    x.flags.writeable = False
    y = riffle.transpose(x, (2, 0, -2))
    assert (type(y), y.dtype, y.flags.c_contiguous) == (np.ndarray, x.dtype, True)
    assert y.tobytes() == x.transpose(2, 0, 1).tobytes()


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


X = np.ones((1, 4, 2, 2), np.float32)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda out: riffle.transpose([1], out=out), TypeError, "x cannot be used: it is a list"),
        (lambda out: riffle.transpose(X, (), out=out), ValueError, "perm"),
        (lambda out: riffle.transpose(X, 3, out=out), TypeError, "perm is 3"),
        (lambda out: riffle.transpose(X, (0, 1, 2, 2), out=out), ValueError, "repeats"),
        (lambda out: riffle.transpose(X.astype(object), out=out), TypeError, "object"),
        (lambda out: riffle.transpose(np.ones([1] * 33)), ValueError, "rank 33"),
        (lambda out: riffle.transpose(np.ones(4, "i1,f4")["f1"]), ValueError, "strides"),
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
        (lambda out: riffle.prelu(X, 0.25, out=out), TypeError, "slope cannot be used"),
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


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_chain_equals_pytorchs_steps(device, dtype):
    x = torch.randn(2, 12, 9, 20, dtype=dtype, device=device)
    slope = torch.randn(3, dtype=dtype, device=device)
    chain = riffle.Chain(x).pixel_shuffle(2).prelu(slope).transpose((0, 2, 3, 1)).reshape((2, -1))
    y = chain.run()
    assert y.device == x.device
    assert torch.equal(y, torch.prelu(torch.pixel_shuffle(x, 2), slope).permute(0, 2, 3, 1).reshape(2, -1))
    assert ("kernel: cuda/" in chain.describe()) == (device == "cuda")


def test_a_chain_of_two_passes_names_the_step():
    with pytest.raises(ValueError, match=r"step 3 \(transpose\)"):
        riffle.Chain(np.ones((2, 3))).transpose().reshape((2, 3)).transpose().run()


def test_writing_out_is_seen_by_autograd():
    saved = torch.ones(3)
    y = (torch.ones(3, requires_grad=True) * saved).sum()
    riffle.transpose(torch.zeros(3), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_the_gil_is_released_while_a_call_runs():
    x = np.ones((4096, 4096), np.float32)
    out = np.zeros_like(x)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now only a release lets this thread go on
    try:
        finished = []
        worker = threading.Thread(
            target=lambda: finished.extend([riffle.transpose(x, out=out) for _ in range(10)])
        )
        worker.start()
        overlapped = not finished
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert overlapped and out.all()


def test_importing_needs_no_other_library_and_threads_can_be_set():
    code = "import riffle, sys; riffle.set_num_threads(3);"
    code += "print(riffle.get_num_threads(), riffle.backends()[0], {'torch', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["3", "cpu", "set()"]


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
