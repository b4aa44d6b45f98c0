import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

import riffle

from ..turns import keep_freed_memory
from . import composite, onednn, others, pictures, pytorch, report, strided
from .cases import read_cases
from .problem import Contender, Problem

PEERS: dict[str, Callable[[Problem], Iterator[Contender]]] = {
    "pytorch": pytorch.eager,
    "torch.compile": pytorch.compiled,
    "onnxruntime": others.onnxruntime,
    "paddle": others.paddle,  # before oneDNN, whose library has the name of one that Paddle brings
    "onednn": onednn.onednn,
    "numpy": others.numpy,
}
# For the cases that do more than permute.
COMPOSITE_PEERS: dict[str, Callable[[Problem], Iterator[Contender]]] = {
    "pytorch": composite.eager,
    "torch.compile": composite.compiled,
    "onednn": onednn.converting_reorder,
    "opencv": pictures.opencv,
    "torchvision": pictures.torchvision,
    "ncnn": pictures.ncnn,
}
ALL_PEERS = [*(PEERS | COMPOSITE_PEERS)]
SAMPLE_SECONDS = 2e-3
QUIET_SECONDS = 0.05  # for a peer's spinning threads to go to sleep
CPU_WARM_UPS = 4  # a last-level cache takes several calls to fill again after another peer's turn


def seconds(work: Contender, calls: int, device: str) -> float:
    if device == "cpu" and torch.get_num_threads() > 1:
        time.sleep(QUIET_SECONDS)
    for _ in range(CPU_WARM_UPS if device == "cpu" else 1):
        work()
    if device == "cpu":
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(4_000_000)  # the host gets ahead, so that no peer is charged for its Python
    before.record()
    for _ in range(calls):
        work()
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) / 1e3 / calls


def as_bytes(array: Any) -> torch.Tensor:
    return from_dlpack(array).contiguous().view(-1).view(torch.uint8).clone()


def contenders_of(p: Problem, peers: list[str], backward: bool) -> dict[str, list[Contender]]:
    if p.case.is_strided or backward:
        offered = strided.contenders(p) if p.case.is_strided else pytorch.gradients(p, p.x, p.out)
        return {name: ways for name, ways in offered.items() if name in ("riffle", *peers)}
    only_permutes = p.case.only_permutes
    known = PEERS if only_permutes else COMPOSITE_PEERS
    found = {"riffle": [*pytorch.ours(p)] if only_permutes else [composite.ours(p)]}
    for name in list(peers):
        try:
            if name in known and ("torch" in name or len(p.case.steps) == 1 or not only_permutes):
                found[name] = list(known[name](p))
        except ImportError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
            peers.remove(name)
    return found


def measure(p: Problem, peers: list[str], backward: bool, repeats: int) -> dict[str, float]:
    """Each library's fastest way. Riffle must match PyTorch; another peer that differs is said to.

    In a conversion the others need only be close, as most multiply by a reciprocal.
    """
    backward = backward or p.first.op == "prelu_backward"
    works = [(name, work) for name, ways in contenders_of(p, peers, backward).items() for work in ways]
    written = from_dlpack(works[0][1]())
    expected = written.clone()
    for name, work in works[1:]:
        written.zero_()  # or the result before would pass for one that goes into the same output
        found = work()
        if torch.equal(as_bytes(found), as_bytes(expected)):
            continue
        if name == "pytorch":
            raise SystemExit(f"{p.case.name}: Riffle and PyTorch differ")
        if p.case.only_permutes or not composite.is_close(from_dlpack(found), expected):
            print(f"{p.case.name}: {name} gives other bits", file=sys.stderr)
    works.append(("copy", pytorch.copy(p)))
    calls = [min(1 + int(SAMPLE_SECONDS / seconds(work, 1, p.device)), 200) for _, work in works]
    rounds = [
        [seconds(work, count, p.device) for (_, work), count in zip(works, calls, strict=True)]
        for _ in range(repeats)
    ]
    *times, copy = (statistics.median(samples) for samples in zip(*rounds, strict=True))
    speeds: dict[str, float] = {}
    for (name, _), taken in zip(works, times, strict=False):
        speeds[name] = max(speeds.get(name, 0), copy / taken * (1.5 if backward else 1))
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev peers", description="Times Riffle beside other libraries.")
    parser.add_argument(
        "cases", type=Path, help="a case file, or the .json of an earlier run to report again"
    )
    parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 0], help="0 is all; by default 1 and 0")
    parser.add_argument(
        "--peers", nargs="+", choices=ALL_PEERS, help="by default all, but torch.compile on the CPU"
    )
    parser.add_argument("--filter", default="", help="a regular expression for the cases' names")
    parser.add_argument("--backward", action="store_true", help="the gradients of the PReLU cases")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write the speeds here")
    parser.add_argument("--chart", type=Path, help="draw the first table into this .svg or .png")
    options = parser.parse_args()

    keep_freed_memory()
    on_cpu = options.backend == "cpu"
    peers = options.peers or [
        name
        for name in ALL_PEERS
        if (name != "torch.compile" if on_cpu else name in ("pytorch", "torch.compile"))
    ]
    replay = options.cases.suffix == ".json"
    results: dict[str, report.Speeds] = json.loads(options.cases.read_text()) if replay else {}
    cores = riffle.get_num_threads()
    for threads in (
        [] if replay else dict.fromkeys(count or cores for count in options.threads) if on_cpu else [1]
    ):
        torch.set_num_threads(threads)  # oneDNN shares PyTorch's OpenMP
        riffle.set_num_threads(threads)
        where = f"CPU, threads: {threads}" if on_cpu else torch.cuda.get_device_name()
        results[f"{options.cases.name}, {where}"] = {
            case.name: measure(Problem(case, options.backend), peers, options.backward, options.repeats)
            for case in read_cases(options.cases)
            if re.search(options.filter, case.name)
            and (not options.backward or [step.op for step in case.steps] == ["prelu"])
        }
    if not all(results.values()):
        raise SystemExit("no case was chosen")
    for title, speeds in results.items():
        print(f"\n{title}\n\n{report.table(speeds)}")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.chart:
        title, speeds = next(iter(results.items()))
        report.chart(speeds, title, options.chart)


if __name__ == "__main__":
    main()
