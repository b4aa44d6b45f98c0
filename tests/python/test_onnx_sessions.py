"""riffle.onnx as a program meets it: models, options, threads, saved files and the command."""

import gc
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import onnxruntime
import pytest
from onnx_kit import Graph, assert_same_results, chains_of, image, sandwich, stock, with_library

import riffle.onnx
from riffle.onnx import _files, _models, _probe

BLOCK = _probe.block_size()
DYNAMIC = ("n", 3, "h", "w")
blocked = pytest.mark.skipif(BLOCK is None, reason="ONNX Runtime has no known blocked operators here")


def options_with(**settings):
    options = onnxruntime.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    return options


def python(*arguments, cwd=None, prefix=(), status=0):
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command = [*prefix, sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("form", ["str", "path", "bytes", "proto"])
def test_a_model_may_have_any_form_and_the_session_runs_riffles_node(form, tmp_path, capfd):
    model, path = sandwich(), tmp_path / "a model é.json"
    before = model.SerializeToString()
    path.write_bytes(before)
    options = options_with(enable_profiling=True, profile_file_prefix=str(tmp_path / "profile"))
    session = riffle.onnx.session(
        {"str": str(path), "path": path, "bytes": before, "proto": model}[form], options
    )
    assert type(session) is onnxruntime.InferenceSession
    assert_same_results(session, stock(model), image())
    ran = {event["args"].get("op_name") for event in json.loads(Path(session.end_profiling()).read_text())}
    assert "Chain" in ran and "PRelu" not in ran
    assert model.SerializeToString() == before and len(list(tmp_path.iterdir())) == 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ([3], TypeError, "model is a int; expected a path, bytes or an onnx.ModelProto"),
        ([b"\xff\xff"], ValueError, "model is not in ONNX's format"),
        ([b""], ValueError, "model is not in ONNX's format"),
        ([__file__], ValueError, "test_onnx_sessions.py is not in ONNX's format"),
        (["missing.onnx"], FileNotFoundError, "missing.onnx"),
        ([sandwich(), {}], TypeError, "options is a dict"),
    ],
)
def test_a_wrong_argument_is_named(arguments, kind, message):
    with pytest.raises(kind, match=message):
        riffle.onnx.session(*arguments)


def test_options_count_and_can_be_used_again(tmp_path):
    model, saved = sandwich(shape=DYNAMIC), tmp_path / "saved.onnx"
    options = options_with(optimized_model_filepath=str(saved))
    options.add_free_dimension_override_by_name("n", 1)
    for _ in range(2):
        session = riffle.onnx.session(model, options)
        assert session.get_inputs()[0].shape == [1, 3, "h", "w"]
    assert len(chains_of(onnx.load(saved))) == 1
    assert options.graph_optimization_level == onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    assert options.optimized_model_filepath == str(saved)
    del options
    gc.collect()
    assert_same_results(session, stock(model), image())


def test_metadata_is_kept():
    model = sandwich()
    onnx.helper.set_model_props(model, {"labels": "a, b"})
    assert riffle.onnx.session(model).get_modelmeta().custom_metadata_map == {"labels": "a, b"}


def test_a_model_with_nothing_to_gain_is_the_engines_own():
    g = Graph()
    model = g.model(g("Relu", g.conv(g.input("x", DYNAMIC), 3, 16)))
    session = riffle.onnx.session(model)
    assert (
        session.get_session_options().graph_optimization_level
        == onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    )
    assert_same_results(session, stock(model), image())


@pytest.mark.parametrize("why", ["external", "large"])
def test_weights_in_files_work_and_leave_nothing_behind(why, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.setattr(_files, "_MOST_INLINE_BYTES", 1000 if why == "large" else 1 << 30)
    path, theirs = tmp_path / "model.onnx", stock(sandwich(512))
    onnx.save(sandwich(512), path, save_as_external_data=why == "external", location="weights")
    session = riffle.onnx.session(path)
    assert_same_results(session, theirs, image())
    session.set_providers(["CPUExecutionProvider"])
    assert_same_results(session, theirs, image())
    for _ in range(2):
        _models.Rewritten(path, None).save(tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").stat().st_size < 2 * sandwich(512).ByteSize()
    del session
    gc.collect()
    assert list((tmp_path / "temp").iterdir()) == []
    assert_same_results(with_library(tmp_path / "out.onnx"), theirs, image())


def test_many_threads_run_one_session_on_many_shapes():
    model = sandwich(28, DYNAMIC)
    ours, theirs = riffle.onnx.session(model, options_with(intra_op_num_threads=3)), stock(model)
    feeds = [image(1 + i % 2, 3, 60 + i, 40) for i in range(40)]  # more than a node keeps plans for
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: assert_same_results(ours, theirs, *feeds[i:], *feeds[:i]), range(0, 40, 5)))


def test_work_runs_on_the_sessions_threads_and_starts_none():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core")
    program = """if True:
        import os, pathlib, numpy, onnxruntime, riffle.onnx
        from onnx_kit import Graph
        def nanoseconds():
            tasks = pathlib.Path("/proc/self/task").iterdir()
            return {task.name: int((task / "schedstat").read_text().split()[0]) for task in tasks}
        g, options = Graph(), onnxruntime.SessionOptions()
        options.intra_op_num_threads = 2
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model, x = g.model(g("Transpose", g.input("x", [2048, 2048]))), numpy.ones((2048, 2048), "f4")
        session = riffle.onnx.session(model, options)
        before = nanoseconds()
        for _ in range(40):
            session.run(None, {"x": x})
        after = nanoseconds()
        assert after.keys() == before.keys()
        spent = sorted(after[task] - before[task] for task in after)
        assert spent[-2] > spent[-1] / 20, spent
    """
    python("-c", program)


def test_the_plans_of_endless_shapes_take_bounded_memory():
    program = """if True:
        import resource, numpy, riffle.onnx
        from onnx_kit import Graph
        g = Graph()
        session = riffle.onnx.session(g.model(g("PRelu", g.input("x", ["h", "w"]), g.numbers(1))))
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        for i in range(10000):
            session.run(None, {"x": numpy.ones((1 + i // 100, 1 + i % 100), "f4")})
            if i == 100:
                start = resident()
        assert resident() - start < 10 << 20, resident() - start
    """
    python("-c", program)


@pytest.fixture
def saved(tmp_path):
    _models.Rewritten(sandwich(), None).save(tmp_path / "saved.onnx")
    return tmp_path / "saved.onnx"


def test_a_saved_model_runs_with_the_library_and_can_be_rewritten_again(saved):
    for session in with_library(saved), riffle.onnx.session(saved):
        assert_same_results(session, stock(sandwich()), image())


@blocked
@pytest.mark.parametrize("difference", ["block", "weights", "operator"])
def test_a_model_saved_for_other_blocked_operators_is_refused(saved, difference):
    probe = onnx.load_from_string(_probe.probe(24 - BLOCK if difference == "block" else BLOCK))
    if difference == "weights":
        weights = next(tensor for tensor in probe.graph.initializer if tensor.name == "pointwise")
        other_order = onnx.numpy_helper.to_array(weights).reshape(-1, BLOCK, BLOCK).swapaxes(1, 2)
        weights.raw_data = other_order.tobytes()
    if difference == "operator":
        probe.graph.node[0].op_type = "Retired"
    model = onnx.load(saved)
    (attribute,) = (each for node in model.graph.node for each in node.attribute if each.name == "probe")
    assert attribute.s == _probe.probe(BLOCK)
    attribute.s = probe.SerializeToString()
    with pytest.raises(Exception, match="saved for another block size or other blocked operators"):
        with_library(model)


def test_a_processor_with_other_blocks_refuses_a_saved_model_and_rewrites_the_original(saved):
    if BLOCK != 16 or platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("it needs AVX-512, and qemu-user to take that away")
    program = """if True:
        import sys, pytest
        from onnx_kit import check, image, sandwich, with_library
        with pytest.raises(Exception, match="saved for another block size"):
            with_library(sys.argv[1])
        assert check(sandwich(28), image()) == ["from_blocks 8 28 | prelu | to_blocks 8"]
    """
    python("-c", program, saved, prefix=["qemu-x86_64", "-cpu", "Haswell"])


def test_the_command_reports_and_times(tmp_path):
    g = Graph()
    x = g.prelu(g.conv(g.input("x", DYNAMIC), 3, 16), 16)
    onnx.save(g.model(x, g("Transpose", g.input("small", [2, 2]))), tmp_path / "in.onnx")
    command = "-m", "riffle.onnx", "in.onnx", "-o", "out.onnx"
    output = python(*command, "--shape", "x=1,3,8,8", cwd=tmp_path)
    assert "Replaced " in output and f"PRelu at '{x}'" in output and "times as fast" in output
    assert "Left Transpose at " in output and "under 2048 elements" in output
    assert len(chains_of(onnx.load(tmp_path / "out.onnx"))) == 1
    assert "Not timed: the input 'x'" in python(*command, cwd=tmp_path)
    assert "has no input 'y'" in python(*command, "--shape", "y=1", cwd=tmp_path)
    assert "is no shape" in python(*command, "--shape", "x=big", cwd=tmp_path, status=2)


def test_the_command_never_overwrites_the_model_and_says_what_is_wrong(tmp_path):
    onnx.save(sandwich(), tmp_path / "in.onnx")
    before = (tmp_path / "in.onnx").read_bytes()
    for model, output, message in (
        ("in.onnx", "./in.onnx", "OUT is the model itself"),
        ("none.onnx", "out.onnx", "none.onnx"),
        ("in.onnx", "none/out.onnx", "none is no folder"),
    ):
        printed = python("-m", "riffle.onnx", model, "-o", output, cwd=tmp_path, status=1)
        assert message in printed and "Traceback" not in printed
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("example", "result"), [("onnx_face", "Equal results"), ("mtcnn", "Faces found: 1,")]
)
def test_the_examples_agree_with_stock(example, result):
    for package in "facenet_pytorch", "onnxscript":
        pytest.importorskip(package)
    assert result in python("-m", f"examples.{example}", cwd=Path(__file__).parents[2])
