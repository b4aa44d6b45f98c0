"""Installing with pip, into environments that have nothing else."""

import os
import shutil
import sys

import pytest
from helpers import BUILD, ROOT, run

# Few kernels, and no optimiser. scikit-build-core ignores a build type in CMAKE_ARGS.
QUICK_BUILD = {"CMAKE_ARGS": "-DRIFFLE_TARGETS=baseline -DRIFFLE_TYPES=8", "SKBUILD_CMAKE_BUILD_TYPE": "None"}
PROGRAM = """
import ctypes, importlib.metadata, importlib.resources, importlib.util, numpy, riffle
assert importlib.metadata.version("riffle-kernels") == riffle.__version__
assert importlib.util.find_spec("halide") is None
package = importlib.resources.files("riffle")
assert (package / "py.typed").is_file()
assert ctypes.CDLL(str(package / "onnx/libriffle_onnxruntime.so")).RegisterCustomOps
print(riffle.transpose(numpy.uint8([[1, 2], [3, 4]])).tolist())
"""


def install_and_run(python, requirement, folder):
    path = [entry for entry in os.environ["PATH"].split(os.pathsep) if not entry.startswith(str(ROOT))]
    clean = {"PATH": os.pathsep.join([str(folder / "env/bin"), *path]), "PYTHONPATH": "", "cwd": folder}
    run(python, "-m", "venv", "env", **clean)
    run(folder / "env/bin/pip", "install", "numpy", requirement, **QUICK_BUILD, **clean)
    printed = run(folder / "env/bin/python", "-c", PROGRAM, RIFFLE_TRACE="trace.txt", **clean)
    assert printed == "[[1, 3], [2, 4]]\n"
    tuned = run(
        folder / "env/bin/riffle-bench", "tune", "trace.txt", "-o", "tuning.txt", "--budget", "1", **clean
    )
    assert "over 1 cases" in tuned
    assert "Halide" not in run("ldd", next((folder / "env").rglob("riffle/_core*.so")))


def test_pip_installs_from_a_git_url(repository, tmp_path):
    install_and_run(sys.executable, f"git+file://{repository}", tmp_path)


def test_pip_installs_from_a_folder_for_another_python(repository, tmp_path):
    if "RIFFLE_TEST_PYTHON" not in os.environ:
        pytest.skip("RIFFLE_TEST_PYTHON names no other Python")
    install_and_run(os.environ["RIFFLE_TEST_PYTHON"], repository, tmp_path)


def test_dev_makes_a_manylinux_wheel(tmp_path):
    options = f"-DRIFFLE_KERNEL_OBJECTS={BUILD / 'kernels'}"
    run(sys.executable, ROOT / "dev", "wheel", tmp_path / "dist", RIFFLE_CMAKE_ARGS=options)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert wheel.name.startswith("riffle_kernels-") and "manylinux" in wheel.name
    install_and_run(sys.executable, wheel, tmp_path)


def test_the_source_package_builds_for_arm_linux_without_halide(tmp_path):
    run("aarch64-linux-gnu-g++", "--version")
    run(sys.executable, ROOT / "dev", "sdist", tmp_path, "-DRIFFLE_TARGETS=neon", "-DRIFFLE_TYPES=32;f32")
    shutil.unpack_archive(next(tmp_path.glob("riffle_kernels-*.tar.gz")), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    options = "--toolchain", source / "cmake/aarch64-linux-gnu.cmake", "-DCMAKE_BUILD_TYPE=None"
    run("cmake", "-S", source, "-B", tmp_path / "arm", "-G", "Ninja", "-DRIFFLE_BUILD_EXAMPLES=ON", *options)
    run("cmake", "--build", tmp_path / "arm", "--target", "riffle-upsample")
    emulated = run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "arm/riffle-upsample")
    assert (
        "neon/" in emulated and emulated.splitlines()[-1] == run(BUILD / "riffle-upsample").splitlines()[-1]
    )
    # Other kernels than the package's need the generator.
    assert "needs RIFFLE_GENERATOR" in run("cmake", tmp_path / "arm", "-DRIFFLE_TYPES=8", status=1)
