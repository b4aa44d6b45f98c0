import argparse
import importlib
import itertools
import runpy
import statistics
from pathlib import Path

import torch

from ..turns import compare, keep_freed_memory

JOBS = ("inference", "training")
FORMATS = ("contiguous", "channels_last")
# A session's threads spin for up to this long after a run, and would slow the other session's.
SPINNING_SECONDS = 0.15


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev networks",
        description="Times whole networks with Riffle, beside the stock engine.",
    )
    add = parser.add_argument
    add("--engine", choices=("pytorch", "onnxruntime", "paddle"), default="pytorch")
    add("--networks", nargs="+", dest="names", default=[], metavar="NAME", help="by default all")
    add(
        "--file",
        type=Path,
        default=Path(__file__).with_name("models.py"),
        help="one that defines NETWORKS alike",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add(
        "--threads", type=int, nargs="+", default=[1, 0], help="0 is PyTorch's own number; by default 1 and 0"
    )
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    add("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    add("--compile", action="store_true", help="both under torch.compile")
    add("--batch", type=int, default=1, help="repeats each network's input so many times")
    add(
        "--keep-memory",
        action="store_true",
        help="malloc keeps freed memory, so no layer pays for fresh pages",
    )
    add("--seconds", type=float, default=3, help="for each figure")
    options = parser.parse_args()
    if options.engine != "pytorch" and (options.compile or options.device != "cpu"):
        parser.error("--compile and --device are for PyTorch")
    if options.engine == "onnxruntime":  # it does not train, and chooses its own layouts
        options.jobs, options.formats = JOBS[:1], FORMATS[:1]
    networks = runpy.run_path(str(options.file))["NETWORKS"]
    if unknown := set(options.names) - set(networks):
        parser.error(f"{options.file} has no network {', '.join(unknown)}; it has {', '.join(networks)}")
    options.networks = {name: networks[name] for name in options.names or networks}
    return options


def main() -> None:
    options = parse()
    if options.keep_memory:
        keep_freed_memory()
    engine = importlib.import_module(f".on_{options.engine}", __package__)
    counts = [count or torch.get_num_threads() for count in options.threads]
    for threads in dict.fromkeys(counts if options.device == "cpu" else counts[-1:]):
        rest = SPINNING_SECONDS if options.engine == "onnxruntime" and threads > 1 else 0
        where = f"CPU, threads: {threads}" if options.device == "cpu" else torch.cuda.get_device_name()
        print(f"\n{engine.NAME}, {'compiled, ' if options.compile else ''}{where}")
        print("Speed beside stock, and stock's time\n")
        print(f"| Network | Format | {' | '.join(options.jobs)} |\n|---|---|{'---|' * len(options.jobs)}")
        rows = []
        for name, format in itertools.product(options.networks, options.formats):
            pairs = (
                engine.prepare(options.networks[name], job, format, threads, options) for job in options.jobs
            )
            rows.append([compare(one, other, options.device, options.seconds, rest) for one, other in pairs])
            cells = (f"{each.speed:.2f} ±{each.error:.2f} ({1e3 * each.theirs:.4g} ms)" for each in rows[-1])
            print(f"| {name} | {format} | {' | '.join(cells)} |", flush=True)
        means = (
            statistics.geometric_mean(each.speed for each in column) for column in zip(*rows, strict=True)
        )
        print(f"| Geometric mean | | {' | '.join(f'{mean:.2f}' for mean in means)} |")


if __name__ == "__main__":
    main()
