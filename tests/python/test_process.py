"""The module in a whole process: its threads, its memory and its end."""

import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import riffle

CORES = len(os.sched_getaffinity(0))
needs_two_cores = pytest.mark.skipif(CORES < 2, reason="the process has one core")


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment, timeout=300).split()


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
    assert python(code) == ["3", "cpu", "set()"]


def test_many_threads_share_the_plans():
    def work(seed):
        shapes = np.random.default_rng(seed).integers(1, 300, (200, 2)).tolist()
        return all(torch.equal(riffle.transpose(x), x.T) for x in map(torch.rand, shapes))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


# A thread that writes its share of a new array takes a page fault for each page.
WORKERS = """
import mmap, os, numpy, torch, riffle

def faults():
    def count(thread):
        return int(open(f"/proc/self/task/{thread}/stat").read().rpartition(")")[2].split()[7])
    return {thread: count(thread) for thread in os.listdir("/proc/self/task")}

torch.set_num_threads(2)
x = torch.ones(1 << 24)
memory = mmap.mmap(-1, x.nbytes)
memory.madvise(mmap.MADV_NOHUGEPAGE)
out = torch.frombuffer(memory, dtype=x.dtype)
before = faults()
riffle.transpose(%s, out=out)
after = faults()
workers = sum(after[thread] - before.get(thread, 0) > 1000 for thread in after)
print(len(after.keys() - before.keys()), workers, riffle.get_num_threads())
"""


@needs_two_cores
@pytest.mark.parametrize(("array", "binds"), [("x", "false"), ("x", "true"), ("x.numpy()", "true")])
def test_work_runs_on_pytorchs_threads(array, binds):
    new_threads, workers, count = python(WORKERS % array, OMP_PROC_BIND=binds)
    assert (new_threads, workers) == ("0", "2")
    assert int(count) >= 2


@needs_two_cores
def test_a_forked_child_does_not_wait_for_pytorchs_threads():
    code = """
import os, signal, torch, riffle
torch.set_num_threads(2)
x = torch.ones(1024, 1024)
riffle.transpose(x)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if riffle.transpose(x).numpy().all() else 1)
print(os.wait()[1])
"""
    assert python(code) == ["0"]


@pytest.mark.parametrize("call", ["riffle.transpose(x, out=out)", "riffle.prelu(x, 0.5)"])
def test_the_interpreter_ends_cleanly_while_daemon_threads_call(call):
    code = f"""
import threading, time, numpy, riffle
def work(x, out):
    while True:
        {call}
for side in 4, 100, 1000:
    threading.Thread(target=work, args=tuple(numpy.ones((2, side, side))), daemon=True).start()
time.sleep(0.1)
"""
    for _ in range(5):
        assert python(code) == []


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="no huge pages")
def test_a_large_new_tensor_asks_for_huge_pages():
    def is_advised(tensor):
        address = tensor.data_ptr() + tensor.nbytes // 2
        mappings = re.findall(
            r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$", Path("/proc/self/smaps").read_text(), re.S | re.M
        )
        return next(
            "hg" in flags.split() for low, high, flags in mappings if int(low, 16) <= address < int(high, 16)
        )

    assert is_advised(riffle.transpose(torch.ones(4096, 4096)))


def test_the_trace_has_each_plan(tmp_path):
    code = "import numpy, riffle; x = numpy.ones((2, 3), 'f4'); riffle.transpose(x); riffle.transpose(x)"
    python(code, RIFFLE_TRACE=str(tmp_path / "trace"))
    assert (tmp_path / "trace").read_text() == "transpose dtype=f32 shape=2,3\n"
