"""The installed operator library, beside ONNX Runtime's own header and C library."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import ROOT, run

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
sandwich (float[n, 3, h, w] x) => (float[n, 32, h, w] y) {
    wide = Conv(x, first)
    rectified = PRelu(wide, slope)
    y = Conv(rectified, second)
}
"""


@pytest.fixture
def sdk():
    if "RIFFLE_TEST_ONNXRUNTIME" not in os.environ:
        pytest.skip("RIFFLE_TEST_ONNXRUNTIME names no prefix with conda-forge's onnxruntime-cpp")
    return Path(os.environ["RIFFLE_TEST_ONNXRUNTIME"])


@pytest.fixture
def include(sdk):
    return f"-isystem{sdk}/include/onnxruntime/core/session"


@pytest.fixture
def library(prefix):
    return next(prefix.rglob("libriffle_onnxruntime.so"))


def test_every_declaration_agrees_with_the_engines_header(include):
    checks = ROOT / "tests/package/consumer/onnxruntime_declarations.cpp"
    declared = (ROOT / "integrations/onnxruntime/api.h").read_text()
    names = re.findall(r"(\w+)\{\s*\d+\};", declared) + re.findall(r"\(\*(\w+)\)|(k[A-Z]\w+) =", declared)
    assert len(names) > 60
    assert {"".join(name) for name in names} <= set(re.findall(r"\w+", checks.read_text()))
    run("c++", "-std=c++17", "-fsyntax-only", "-Wno-ignored-attributes", include, checks)


def test_the_library_has_one_entry_point_and_needs_no_engine(library):
    assert run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split() == [
        "RegisterCustomOps"
    ]
    assert "libonnxruntime" not in run("ldd", library)


def test_a_c_program_runs_a_saved_model(sdk, include, library, tmp_path):
    model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
    for name, shape in {"first": (32, 3, 1, 1), "slope": (32, 1, 1), "second": (32, 32, 1, 1)}.items():
        integers = random.integers(-4, 5, shape).astype("f4")  # their sums are exact in any order
        model.graph.initializer.append(onnx.numpy_helper.from_array(integers, name))
    onnx.save(model, tmp_path / "in.onnx")
    assert "Replaced" in run(sys.executable, "-m", "riffle.onnx", "in.onnx", "-o", "out.onnx", cwd=tmp_path)

    link = f"-L{sdk}/lib", f"-Wl,-rpath,{sdk}/lib", "-lonnxruntime"
    source, program = ROOT / "examples/c/onnx_session.c", tmp_path / "program"
    run("cc", "-std=c99", "-Wall", "-Werror", include, source, *link, "-o", program)
    printed = run(program, library, tmp_path / "out.onnx", "x", "y", "2", "3", "10", "20")
    x = (np.arange(1200, dtype="f4") % 7 - 3).reshape(2, 3, 10, 20)
    (y,) = onnxruntime.InferenceSession(tmp_path / "in.onnx").run(None, {"x": x})
    assert float(printed) == y.sum(dtype="f8") != 0
