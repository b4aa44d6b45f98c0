"""Rewrites random graphs for so many seconds, and compares their results with the stock engine's."""

import contextlib
import itertools
import sys
import time
from unittest import mock

from random_graphs import check_random_graph

from riffle.onnx import _gain

FIRST_SEED = 1000  # the tests have the lower ones

end = time.monotonic() + float(sys.argv[1])
nodes = 0
for seed in itertools.count(FIRST_SEED):
    takes_all = mock.patch.object(_gain, "why_not", lambda nodes, values: None)
    try:
        with takes_all if seed % 3 else contextlib.nullcontext():
            nodes += len(check_random_graph(seed, "float32" if seed % 4 else "float16"))
    except Exception:
        print(f"The seed {seed} fails", file=sys.stderr)
        raise
    if nodes > 0 and time.monotonic() > end:
        break
print(f"{seed + 1 - FIRST_SEED} graphs agree with stock, with {nodes} nodes of Riffle's")
