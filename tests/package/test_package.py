import re
import tarfile
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, run

CONSUMER = Path(__file__).parent / "consumer"


def consume(folder, *options):
    run("cmake", "-S", CONSUMER, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder)
    assert run(folder / "host", folder / "libplugin.so").splitlines() == ["threads: 1"] * 3


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_plugin_links_the_moved_package_and_unloads(prefix, tmp_path, compiler):
    run(compiler, "--version")
    strict = "-fno-exceptions -fno-rtti -Wall -Wextra -Wpedantic -Werror"
    consume(
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        f"-DCMAKE_CXX_FLAGS={strict}",
    )


def test_fetchcontent_builds_it_with_clang_and_no_exceptions(repository, tmp_path):
    run("clang++", "--version")
    consume(
        tmp_path,
        f"-DFROM_GIT=file://{repository}",
        f"-DRIFFLE_KERNEL_OBJECTS={BUILD / 'kernels'}",
        "-DCMAKE_CXX_COMPILER=clang++",
        "-DCMAKE_CXX_FLAGS=-fno-exceptions -fno-rtti",
    )


def test_a_c_program_links_through_pkg_config(flags, tmp_path):
    run(
        "cc",
        "-std=c99",
        "-Wall",
        "-Wpedantic",
        "-Werror",
        ROOT / "examples/c/upsample.c",
        *flags,
        "-o",
        tmp_path / "upsample",
    )
    assert run(tmp_path / "upsample") == run(BUILD / "riffle-upsample") != ""


def test_the_package_names_no_path_of_its_build(prefix):
    texts = [path for path in prefix.rglob("*") if path.suffix in (".cmake", ".pc", ".h")]
    assert len(texts) > 5
    assert [path for path in texts if str(ROOT) in path.read_text()] == []


def test_cpack_makes_the_archive(tmp_path):
    run("cpack", "-B", tmp_path, cwd=BUILD)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        assert {
            "libriffle.a",
            "libriffle_onnxruntime.so",
            "riffle.h",
            "riffle.pc",
            "riffle-bench",
            "LICENSE",
        } <= {Path(name).name for name in archive.getnames()}


def test_every_symbol_is_riffles_and_none_needed_is_halides(prefix):
    listing = run("nm", "--extern-only", "--format=posix", next(prefix.rglob("libriffle.a")))
    symbols = [line.split()[:2] for line in listing.splitlines() if " " in line]
    # The linker merges the standard library's templates with the program's own copies.
    standard = re.compile(
        r"_Z(T[VIS]|Z)?N?K?[RO]?(S[a-z]|9__gnu_cxx)|_Z(nw|dl)|DW\.ref\.|__clang_call_terminate"
    )
    assert len(symbols) > 500
    assert [
        name
        for name, kind in symbols
        if kind not in "Uw" and "riffle" not in name and not (kind in "WV" and standard.match(name))
    ] == []
    assert [name for name, _ in symbols if "halide" in name.lower()] == []


def test_the_kernels_need_only_the_launcher():
    needed = {
        line.split()[-1]
        for line in run("nm", "--undefined-only", *(BUILD / "kernels").glob("*.o")).splitlines()
        if " U " in line
    }
    assert needed <= {"riffle_gpu_source", "riffle_gpu_launch", "memcpy", "memset", "_GLOBAL_OFFSET_TABLE_"}


def test_another_halide_library_keeps_its_handlers(flags, tmp_path):
    halide = pytest.importorskip("halide")
    x, ramp = halide.Var("x"), halide.Func("ramp")
    ramp[x] = x
    ramp.parallel(x, 4096)
    ramp.compile_to_object(
        str(tmp_path / "ramp.o"), [], "ramp", halide.get_host_target().with_feature(halide.TargetFeature.CUDA)
    )
    include = f"-I{halide.install_dir()}/include"
    run(
        "c++",
        "-std=c++17",
        include,
        CONSUMER / "neighbour.cpp",
        tmp_path / "ramp.o",
        *flags,
        "-o",
        tmp_path / "both",
    )
    assert run(tmp_path / "both") == "right 1, refused 1, errors 1, loops 1\n"
