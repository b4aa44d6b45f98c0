"""The drivers and limits of phones, through consumer/least_device.c, and the cache of built programs."""

from pathlib import Path

import pytest
from helpers import BUILD, run


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if "OpenCL: available" not in run(BUILD / "riffle-layers") or not Path("/usr/include/CL/cl.h").exists():
        pytest.skip("no OpenCL device, or no header")
    path = tmp_path_factory.mktemp("driver") / "libOpenCL-pixel.so"
    run("cc", "-shared", "-fPIC", Path(__file__).parent / "consumer/least_device.c", "-o", path, "-ldl")
    return path


@pytest.fixture
def bench(driver, tmp_path):
    """Checks a case against the reference, and times it."""

    def bench(case, kind="", status=0, **environment):
        (tmp_path / "case").write_text(case)
        command = (BUILD / "riffle-bench", "--backend", "opencl", "--repeats", "1", tmp_path / "case")
        return run(*command, status=status, RIFFLE_OPENCL_LIBRARY=driver, LEAST_DEVICE=kind, **environment)

    return bench


def test_calls_stay_within_the_least_limits_of_a_device(driver):
    chosen = (
        "Kernel.*/opencl_*depth30*:Kernel.*/opencl_sum_*x16:Chains.OfRealNetworksFuse/opencl:"
        "OpenClImages.TakeChains*:OpenClImages.MayBeLarger*:Gradients.HaveTheSameBits*/opencl"
    )
    command = (BUILD / "riffle-tests", "--gtest_brief=1", f"--gtest_filter={chosen}")
    output = run(*command, RIFFLE_OPENCL_LIBRARY=driver)
    assert "SKIPPED" not in output and "[  PASSED  ] 0" not in output


def test_f64_prelu_is_refused_without_doubles(bench):
    assert "lacks cl_khr_fp64" in bench("prelu dtype=f64 shape=4,4", "no-doubles", 1)
    assert "opencl/" in bench("prelu dtype=f16 shape=4,4", "no-doubles")


def test_an_embedded_device_without_long_integers_is_refused(bench):
    assert "lacks cles_khr_int64" in bench("transpose dtype=f32 shape=4,4", "embedded", 1)


def test_a_named_driver_that_is_missing_is_not_replaced():
    output = run(BUILD / "riffle-layers", RIFFLE_OPENCL_LIBRARY="libnone.so")
    assert "RIFFLE_OPENCL_LIBRARY names 'libnone.so'" in output


def test_a_second_start_compiles_nothing_and_a_bad_file_is_rebuilt(bench, tmp_path):
    folder = tmp_path / "cache"
    folder.mkdir()

    def start(kind="", status=0, dtype="f32"):
        return bench(f"prelu dtype={dtype} shape=4,4", kind, status, RIFFLE_OPENCL_CACHE=folder)

    def assert_compiles(kind=""):
        assert "clCreateProgramWithSource failed" in start(f"no-compiler {kind}", 1)

    assert_compiles()
    start()
    (file,) = folder.iterdir()
    start("no-compiler")
    assert_compiles("updated")
    start(dtype="f16")
    (foreign,) = set(folder.iterdir()) - {file}
    whole = file.read_bytes()
    flipped = whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:]
    for bad in b"", whole[:-1], whole[: len(whole) // 2], whole + b"\0", flipped, foreign.read_bytes():
        file.write_bytes(bad)
        assert_compiles()
        start()
        start("no-compiler")
