"""Times two ways to do one job, in turns, so that a noisy machine slows both alike."""

import ctypes
import math
import platform
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

Work = Callable[[], object]
_TURN_SECONDS = 0.002


class Comparison(NamedTuple):
    theirs: float  # seconds for a call
    ours: float
    speed: float  # the median, over the rounds, of their time divided by ours
    error: float  # half the width of its 95% confidence interval


def keep_freed_memory() -> None:
    """Or else whoever allocates may pay for fresh pages in every call."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


def _seconds(work: Work, calls: int, device: str) -> float:
    """By the wall clock, so that a GPU's host counts too."""
    start = time.perf_counter()
    for _ in range(calls):
        work()
    if device == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def compare(theirs: Work, ours: Work, device: str, seconds: float, rest: float = 0) -> Comparison:
    """Takes about `seconds`, and at least ten rounds. Each goes first in every other round.

    With `rest`, each turn starts with so many seconds of sleep and some untimed calls, and is as long again.
    """
    for work in ours, theirs:
        _seconds(work, 2, device)
    calls = 1 + int(max(rest, _TURN_SECONDS) / _seconds(theirs, 2, device))

    def turn(work: Work) -> float:
        if rest:
            time.sleep(rest)
            _seconds(work, 1 + calls // 4, device)
        return _seconds(work, calls, device)

    rounds: list[dict[Work, float]] = []
    end = time.perf_counter() + seconds
    while len(rounds) < 10 or time.perf_counter() < end:
        for order in (theirs, ours), (ours, theirs):
            rounds.append({work: turn(work) for work in order})
    ratios = sorted(taken[theirs] / taken[ours] for taken in rounds)
    # The median's 95% confidence interval reaches about the root of the count to either side.
    middle, reach = len(ratios) // 2, math.isqrt(len(ratios))
    return Comparison(
        statistics.median(taken[theirs] for taken in rounds),
        statistics.median(taken[ours] for taken in rounds),
        statistics.median(ratios),
        (ratios[middle + reach] - ratios[middle - reach - 1]) / 2,
    )
