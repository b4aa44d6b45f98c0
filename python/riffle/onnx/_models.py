"""Takes a user's model through the engine's optimiser and Riffle's rewriter."""

import contextlib
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from . import _files, _graphs, _halves, _probe, _rewrite
from ._files import Model

LIBRARY = Path(__file__).with_name("libriffle_onnxruntime.so")

_WEIGHTS_ENTRY = "session.optimized_model_external_initializers_file_name"

_changing_options = threading.RLock()


@contextlib.contextmanager
def _changed(options: onnxruntime.SessionOptions, **settings: Any) -> Iterator[None]:
    """Options cannot be copied, and much of what they hold cannot be read."""
    with _changing_options:
        before = {name: getattr(options, name) for name in settings}
        try:
            for name, value in settings.items():
                setattr(options, name, value)
            yield
        finally:
            for name, value in before.items():
                setattr(options, name, value)


def open_session(model: Model, options: onnxruntime.SessionOptions, **settings: Any) -> Any:
    """The engine's own session, on the CPU."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    with _changed(options, **settings):
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _ask_for_types(model: onnx.ModelProto) -> None:
    """The engine saves the type and shape that it has inferred only for a value that the model mentions."""
    for graph in _graphs.graphs(model.graph):
        mentioned = {"", *(info.name for info in (*graph.value_info, *graph.output))}
        for name in [name for node in graph.node for name in node.output if name not in mentioned]:
            graph.value_info.add(name=name)


def _keep_weights_apart(options: onnxruntime.SessionOptions) -> None:
    try:
        options.get_session_config_entry(_WEIGHTS_ENTRY)
    except RuntimeError:
        options.add_session_config_entry(_WEIGHTS_ENTRY, "optimized.data")


class Rewritten:
    """A model as the engine has optimised it, with Riffle's nodes. It makes one session or one file."""

    def __init__(self, model: Model, options: onnxruntime.SessionOptions | None) -> None:
        if not isinstance(options, onnxruntime.SessionOptions | None):
            raise TypeError(f"options is a {type(options).__name__}; expected an onnxruntime.SessionOptions")
        self._original = model
        self._options = options or onnxruntime.SessionOptions()
        self._folder = Path(tempfile.mkdtemp(prefix="riffle-"))  # the engine saves only into files
        self._cleanup = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._path = self._folder / "optimized.onnx"
        self._model = self._optimize()
        self.outcomes = _rewrite.rewrite(self._model, _probe.block_size())
        self.is_changed = any(outcome.why_left is None for outcome in self.outcomes)
        self.is_blocked = self.is_changed and _rewrite.has_blocked_nodes(self._model)

    def _optimize(self) -> onnx.ModelProto:
        model, weights_apart = _files.read(self._original)
        _halves.widen_prelus(model.graph, {})
        _ask_for_types(model)
        source = self._folder / "source.onnx"
        _files.write(model, source, weights_apart)
        del model
        self._options.register_custom_ops_library(str(LIBRARY))
        if weights_apart:
            _keep_weights_apart(self._options)
        # Saving a graph with blocked operators draws a warning.
        quiet = {"log_severity_level": _probe.LOG_ERROR, "enable_profiling": False}
        open_session(source, self._options, optimized_model_filepath=str(self._path), **quiet)
        return onnx.load(self._path, load_external_data=False)

    def session(self) -> Any:
        if not self.is_changed:
            return open_session(self._original, self._options)
        as_it_is = {"graph_optimization_level": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL}
        if not _files.has_external_weights(self._model):
            return open_session(self._model, self._options, **as_it_is)
        onnx.save(self._model, self._path)
        session = open_session(self._path, self._options, **as_it_is)
        # Its set_providers reads the files again.
        self._cleanup.detach()
        weakref.finalize(session, shutil.rmtree, self._folder, ignore_errors=True)
        return session

    def save(self, path: Path) -> None:
        if self.is_blocked and _probe.block_size() is None:
            raise RuntimeError(
                f"Riffle does not know the blocked operators of ONNX Runtime {onnxruntime.__version__}, so "
                "it could not keep a saved model from giving wrong results on another processor"
            )
        if self.is_changed:
            weights_apart = _files.has_external_weights(self._model)
            onnx.load_external_data_for_model(self._model, str(self._folder))
            _files.write(self._model, path, weights_apart)
        else:
            original, weights_apart = _files.read(self._original)
            _files.write(original, path, weights_apart)
