"""Saves a model with Riffle's operators, and reports what changed and what that gains."""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from . import _probe, library_path
from ._models import Rewritten, open_session
from ._rewrite import Outcome

_TIMED_SECONDS = 2
# The threads of a session spin for a while after a run, and would slow the other session's.
_PAUSE_SECONDS = 0.2
_TURNS = 3


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} does not start with an input's name and =")
    return name, value


def _named_shape(text: str) -> tuple[str, list[int]]:
    name, value = _named(text)
    extents = value.strip("[]() ").replace("x", ",").split(",")
    if not all(extent.strip().isdecimal() for extent in extents):
        raise argparse.ArgumentTypeError(f"{value!r} is no shape; expected one like 1,3,224,224")
    return name, [int(extent) for extent in extents]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m riffle.onnx", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=Path, required=True, metavar="OUT")
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--shape", type=_named_shape, metavar="NAME=1,3,8,8", help="of an input, for the timing", **many)
    add("--input", type=_named, metavar="NAME=FILE.npy", help="its values; by default random", **many)
    add("--threads", type=int, default=0, help="for the timing; by default the engine's number")
    return parser


def _print_outcomes(outcomes: list[Outcome]) -> None:
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.why_left or "", outcome.operators].append(outcome.output)
    for (why_left, operators), outputs in sorted(groups.items()):
        where = repr(outputs[0]) + (f" and {len(outputs) - 1} more" if outputs[1:] else "")
        what = f"{', '.join(operators)} at {where}"
        print(f"Left {what}: {why_left}" if why_left else f"Replaced {what}")


def _make_input(given: Any, shape: list[int] | None) -> Any:
    """Random floats or zeros. An open first axis is taken for a batch of one."""
    if shape is None:
        shape = [
            1 if i == 0 and not isinstance(extent, int) else extent for i, extent in enumerate(given.shape)
        ]
    if not (given.type.startswith("tensor(") and all(isinstance(extent, int) for extent in shape)):
        raise ValueError(
            f"the input {given.name!r} is a {given.type} of {given.shape}: give --shape or --input"
        )
    type = onnx.TensorProto.DataType.Value(given.type.removeprefix("tensor(").removesuffix(")").upper())
    dtype = onnx.helper.tensor_dtype_to_np_dtype(type)
    values = np.random.default_rng(0).standard_normal(shape) if dtype.kind == "f" else np.zeros(shape)
    return values.astype(dtype)


def _median_seconds(sessions: list[Any], feed: dict[str, Any]) -> list[float]:
    times: list[list[float]] = [[] for _ in sessions]
    for session, taken in list(zip(sessions, times, strict=True)) * _TURNS:
        time.sleep(_PAUSE_SECONDS)
        session.run(None, feed)
        end = time.perf_counter() + _TIMED_SECONDS / (len(sessions) * _TURNS)
        while (start := time.perf_counter()) < end:
            session.run(None, feed)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def _print_times(arguments: argparse.Namespace) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = arguments.threads, _probe.LOG_FATAL
    options.register_custom_ops_library(library_path())
    before, after = (open_session(path, options) for path in (arguments.model, arguments.output))
    inputs, shapes = {given.name: given for given in before.get_inputs()}, dict(arguments.shape)
    feed = {name: np.load(file) for name, file in arguments.input}
    if unknown := {*shapes, *feed} - inputs.keys():
        raise ValueError(f"the model has no input {min(unknown)!r}; it has {', '.join(map(repr, inputs))}")
    feed |= {name: _make_input(given, shapes.get(name)) for name, given in inputs.items() if name not in feed}
    old, new = _median_seconds([before, after], feed)
    print(f"Before: {1e3 * old:.3g} ms. After: {1e3 * new:.3g} ms, {old / new:.2f} times as fast.")


def _save(model: Path, output: Path) -> bool:
    """Whether anything was replaced."""
    if not output.parent.is_dir():
        raise ValueError(f"OUT cannot be written: {output.parent} is no folder")
    if output.exists() and output.samefile(model):
        raise ValueError(f"OUT is the model itself, which another processor will need: {output}")
    rewritten = Rewritten(model, None)
    rewritten.save(output)
    _print_outcomes(rewritten.outcomes)
    if not rewritten.is_changed:
        print(f"Saved {output} unchanged: Riffle has nothing to gain in it.")
        return False
    print(f"Saved {output}. It needs the operator library {library_path()}")
    if rewritten.is_blocked:
        print(f"It loads only where ONNX Runtime has blocks of {_probe.block_size()} channels, as here.")
    return True


def main() -> None:
    arguments = _parser().parse_args()
    # The errors of the engine and of onnx have no other base.
    try:
        is_changed = _save(arguments.model, arguments.output)
    except Exception as error:
        sys.exit(f"riffle.onnx: {error}")
    try:
        if is_changed:
            _print_times(arguments)
    except Exception as error:
        print(f"Not timed: {error}")


if __name__ == "__main__":
    main()
