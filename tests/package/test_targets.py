"""Processors and devices that this machine is not."""

import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, run


@pytest.mark.skipif(platform.machine() != "x86_64", reason="not x86")
def test_a_processor_without_avx_runs_the_baseline_kernels():
    output = run("qemu-x86_64", "-cpu", "qemu64", BUILD / "riffle-layers")
    assert output.count(" baseline/") == output.count(" exact ") == 6


def test_the_isa_cap_is_obeyed_and_a_wrong_one_refused():
    assert "avx" not in run(BUILD / "riffle-layers", RIFFLE_MAX_ISA="Baseline")
    assert "RIFFLE_MAX_ISA is 'sse9'" in run(BUILD / "riffle-layers", status=1, RIFFLE_MAX_ISA="sse9")


def test_every_cuda_kernel_assembles_without_local_memory(tmp_path):
    names = [
        line.split()[0]
        for line in (BUILD / "kernels/declarations.txt").read_text().splitlines()
        if line.startswith("cuda/")
    ]
    if not names:
        pytest.skip("the build has no CUDA kernels")
    run("ptxas", "--version")

    def assemble(name):
        ptx = BUILD / "kernels/ptx" / f"riffle_{name.replace('/', '_').replace('-', '_')}.ptx"
        return ".target sm_70" in ptx.read_text() and " 0 bytes stack frame" in run(
            "ptxas", "-v", "-arch=sm_90", ptx, "-o", tmp_path / ptx.name
        )

    with ThreadPoolExecutor(2) as pool:
        assert [name for name, clean in zip(names, pool.map(assemble, names), strict=True) if not clean] == []


@pytest.mark.parametrize(
    ("system", "magic"),
    [
        ("arm-64-android", b"\x7fELF\x02"),
        ("arm-32-android", b"\x7fELF\x01"),
        ("arm-64-ios", b"\xcf\xfa\xed\xfe"),
    ],
)
def test_the_kernels_generate_for_mobile_platforms(tmp_path, system, magic):
    for target in ("neon", "neon-f16", "opencl"):
        run(
            BUILD / "riffle-generate",
            "object",
            "--targets",
            target,
            "--platform",
            system,
            "--shard",
            "1/11",
            "--output",
            tmp_path / "kernels.o",
        )
        assert (tmp_path / "kernels.o").read_bytes().startswith(magic)


def test_neon_weaves_use_structured_loads_and_stores(tmp_path):
    run(
        BUILD / "riffle-generate",
        "assembly",
        "--targets",
        "neon",
        "--platform",
        "arm-64-linux",
        "--only",
        "weave/8/",
        "--output",
        tmp_path,
    )
    for ways in (2, 3, 4):
        assert f"st{ways}\t" in (tmp_path / f"riffle_neon_weave_8_{ways}x16.s").read_text()
        assert f"ld{ways}\t" in (tmp_path / f"riffle_neon_unweave_8_16x{ways}.s").read_text()


def test_f16_on_the_first_aarch64_cores_converts_in_instructions_and_needs_no_extension(tmp_path):
    options = ("--targets", "neon", "--platform", "arm-64-linux", "--types", "f16", "--output", tmp_path)
    run(BUILD / "riffle-generate", "assembly", *options, "--only", "rows/f16")
    assert "fcvtl" in (tmp_path / "riffle_neon_rows_f16_8x1_uniform.s").read_text()
    for listing in tmp_path.glob("*.s"):
        run("aarch64-linux-gnu-as", "-march=armv8-a", listing, "-o", tmp_path / "kernel.o")


def test_androids_kernels_leave_its_reserved_register_alone(tmp_path):
    def uses_x18(system):
        options = ("--targets", "neon", "--only", "tile/8/16x16", "--output", tmp_path)
        run(BUILD / "riffle-generate", "assembly", "--platform", system, *options)
        return re.search(r"\b[xw]18\b", (tmp_path / "riffle_neon_tile_8_16x16.s").read_text()) is not None

    assert uses_x18("arm-64-linux") and not uses_x18("arm-64-android")


def test_oclgrind_finds_no_invalid_access_or_race(tmp_path):
    kernels = (
        "tile_16_2x2",
        "tile_32_4x1_block8x32",
        "tile_32_4x1_block16x64",
        "weave_8_3",
        "unweave_f16",
        "rows_32",
        "brick_16_8",
        "gather_16_4x4",
        "backward_rows_f32",
    )
    chosen = ":".join(
        [*(f"Kernel.*/opencl_{kernel}*" for kernel in kernels), "OpenClImages.TakeChains*", "*WithinAWord"]
    )
    # Its command preloads a library, which a program that opens the loader itself never calls.
    driver = next(Path("/usr/lib").rglob("liboclgrind-rt-icd.so"), None)
    if driver is None:
        pytest.skip("Oclgrind is not installed")
    (tmp_path / "oclgrind.icd").write_text(str(driver))
    checks = {"OCL_ICD_VENDORS": tmp_path, "OCLGRIND_DATA_RACES": 1, "OCLGRIND_CHECK_API": 1}
    output = run(BUILD / "riffle-tests", "--gtest_brief=1", f"--gtest_filter={chosen}", **checks)
    if "SKIPPED" in output:
        pytest.skip("the tests were built without OpenCL")
    # It reports on the error stream and still exits with 0, so there must be no other line than GoogleTest's
    # three, and its compiler's counts of warnings.
    lines = [line for line in output.splitlines() if not line.endswith(" generated.")]
    assert len(lines) == 3 and "[  PASSED  ] 0" not in output, output[:3000]


def test_a_users_variant_replaces_a_shipped_one_of_its_name(tmp_path):
    (tmp_path / "mine.cpp").write_text("""
        #include "schedules/cpu.h"
        namespace riffle::schedules {
        static const Registration kMine([](Catalog& c) {
          Declaration d = cpu::tile(neon, Width{1}, {.x = 8, .y = 16});
          d.line = "mine";
          c.add(d);
        });
        }
    """)
    (package,) = re.findall(r"^Halide_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    libraries = Path(package).parents[1]
    folders = ROOT, ROOT / "runtime", ROOT / "runtime/include", libraries.parent / "include"
    objects = (BUILD / "schedules").rglob("*.cpp.o")
    linking = f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lHalide"
    includes = (f"-I{folder}" for folder in folders)
    run(
        "c++", "-std=c++20", *includes, tmp_path / "mine.cpp", *objects, *linking, "-o", tmp_path / "generate"
    )

    def lines_of(generator):
        run(generator, "table", "--targets", "neon", "--output", tmp_path)
        rows = (row.split("\t") for row in (tmp_path / "declarations.txt").read_text().splitlines())
        return [line for name, line, _ in rows if name == "neon/tile/8/8x16"]

    assert lines_of(BUILD / "riffle-generate") == ["tile(neon, Width{1}, {.x = 8, .y = 16})"]
    assert lines_of(tmp_path / "generate") == ["mine"]
