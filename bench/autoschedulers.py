"""Halide's autoschedulers beside Riffle's schedules, on the tile family: f32 matrices, on one thread."""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import halide as hl
import numpy as np

import riffle

SCHEDULERS = ("Mullapudi2016", "Adams2019", "Li2018")
SHAPES = ((384, 1500), (64, 12544))


def scheduled(scheduler: str, shape: tuple[int, int]) -> Callable[..., None]:
    """Each is told the very shape that it is timed on."""
    x, y = hl.Var("x"), hl.Var("y")
    source, result = hl.ImageParam(hl.Float(32), 2), hl.Func()
    result[x, y] = source[y, x]
    source.set_estimates([(0, shape[1]), (0, shape[0])])
    result.set_estimates([(0, shape[0]), (0, shape[1])])
    pipeline, target = hl.Pipeline(result), hl.get_host_target()
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(scheduler, {"parallelism": "1"}))
    compiled: Callable[..., None] = pipeline.compile_to_callable([source], target)
    return compiled


def seconds(work: Callable[[], object]) -> float:
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    for scheduler in SCHEDULERS:
        hl.load_plugin(str(next(Path(hl.install_dir()).rglob(f"libautoschedule_{scheduler.lower()}.*"))))
    os.environ["HL_NUM_THREADS"] = "1"
    riffle.set_num_threads(1)
    print("speed beside a copy:", "Riffle", *SCHEDULERS)
    for shape in SHAPES:
        x = np.random.default_rng(0).random(shape, np.float32)
        out = np.empty(shape[::-1], np.float32)
        works: list[Callable[[], object]] = [partial(riffle.transpose, x, out=out)]
        works += [partial(scheduled(scheduler, shape), x, out) for scheduler in SCHEDULERS]
        for work in works:
            out.fill(0)
            work()
            assert np.array_equal(out, x.T)
        works.append(partial(np.copyto, out.reshape(shape), x))
        *times, copy = map(
            statistics.median, zip(*([seconds(work) for work in works] for _ in range(7)), strict=True)
        )
        print(shape, *(f"{copy / taken:.2f}" for taken in times))


if __name__ == "__main__":
    main()
