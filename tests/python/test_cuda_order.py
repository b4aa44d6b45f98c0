"""A CUDA call keeps its place in the caller's order. A slow kernel ahead of it shows one that does not."""

import contextlib
import subprocess
import sys

import pytest
import torch

import riffle

pytestmark = pytest.mark.parametrize("device", ["cuda"], indirect=True)
SHAPE = 512, 512
CYCLES = 200_000_000


class Torch:
    def __init__(self, kind):
        self.stream = torch.cuda.default_stream() if kind == "legacy" else torch.cuda.Stream()

    def current(self):
        return torch.cuda.stream(self.stream)

    def zeros(self):
        return torch.zeros(SHAPE, device="cuda")

    def delay(self):
        torch.cuda._sleep(CYCLES)


class CuPy:
    def __init__(self, kind):
        self.cupy = pytest.importorskip("cupy")
        streams = self.cupy.cuda.Stream
        self.stream = {"legacy": streams.null, "per-thread": streams.ptds}.get(kind) or streams(
            non_blocking=True
        )
        self.spin = self.cupy.RawKernel(
            f'extern "C" __global__ void spin() {{ for (auto t = clock64(); clock64() - t < {CYCLES};); }}',
            "spin",
        )

    def current(self):
        return self.stream

    def zeros(self):
        return self.cupy.zeros(SHAPE, "f4")

    def delay(self):
        self.spin((1,), (1,), ())


STREAMS = [
    *((Torch, kind) for kind in ("legacy", "non-blocking")),
    *((CuPy, kind) for kind in ("legacy", "per-thread", "non-blocking")),
]


def add_one_late(library, array):
    library.delay()
    array += 1


def warm_up(library, array):
    """Loading a kernel waits for the device, which would hide a wrong order."""
    add_one_late(library, array)
    array -= 1
    bool((array == 1).all())
    torch.cuda.synchronize()


@pytest.mark.parametrize(("make", "kind"), STREAMS)
def test_a_call_follows_the_current_stream(device, make, kind):
    library = make(kind)
    with library.current():
        x = library.zeros()
        riffle.transpose(x)
        warm_up(library, x)
        add_one_late(library, x)
        assert (riffle.transpose(x) == 1).all()


@pytest.mark.parametrize("slow", ["x", "out"])
@pytest.mark.parametrize(("ours", "theirs"), [(a, b) for a in STREAMS for b in STREAMS if a[0] is not b[0]])
def test_the_stream_of_another_librarys_out_is_waited_for_and_waits(device, ours, theirs, slow):
    of_x, of_out = ours[0](ours[1]), theirs[0](theirs[1])
    with of_x.current(), of_out.current():
        x, out = of_x.zeros(), of_out.zeros()
        riffle.transpose(x, out=out)
        warm_up(of_x, x)
        warm_up(of_out, out)
        add_one_late(*((of_x, x) if slow == "x" else (of_out, out)))
        riffle.transpose(x, out=out)
        if slow == "out":
            torch.cuda.synchronize()
        assert (out == (1 if slow == "x" else 0)).all()


def test_another_library_may_overwrite_its_slope_after_the_call(device):
    of_x, of_slope = Torch("non-blocking"), CuPy("non-blocking")
    with of_x.current(), of_slope.current():
        x, slope = of_x.zeros() - 1, of_slope.zeros()
        riffle.prelu(x, slope, mode="broadcast")
        warm_up(of_slope, slope)
        of_x.delay()
        y = riffle.prelu(x, slope, mode="broadcast")
        slope += 1
        assert (y == 0).all()


@contextlib.contextmanager
def green_context():
    context = pytest.importorskip("torch.cuda.green_contexts").GreenContext.create(num_sms=16, device_id=0)
    context.set_context()
    try:
        yield
    finally:
        context.pop_context()


def test_a_call_stays_in_a_green_context(device):
    library = Torch("legacy")
    x = library.zeros()
    with green_context():
        riffle.transpose(x)
        warm_up(library, x)
        add_one_late(library, x)
        assert (riffle.transpose(x) == 1).all()


def test_asking_for_the_back_ends_leaves_cuda_to_a_forked_child(device):
    program = """if True:
        import ctypes, os, riffle
        assert "cuda" in riffle.backends()
        if os.fork() == 0:
            os._exit(ctypes.CDLL("libcuda.so.1").cuInit(0))
        assert os.wait()[1] == 0
        """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("visible", "has_cuda"), [("", False), ("-1", False), ("99,0", False), ("0,99", True)]
)
def test_hidden_devices_are_no_back_end(device, monkeypatch, visible, has_cuda):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    program = f"import riffle; assert ('cuda' in riffle.backends()) == {has_cuda}"
    subprocess.run([sys.executable, "-c", program], check=True)
