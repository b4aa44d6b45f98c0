import json
import re
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BUILD, ROOT, run

BENCH = BUILD / "riffle-bench"
CASE = "transpose dtype=f32 shape=300,200 name=small\n"


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "cases.txt").write_text(CASE + "prelu dtype=f32 shape=4,8,100 name=slopes\n")
    return tmp_path / "cases.txt"


def test_bench_reports_each_case_and_writes_json(cases, tmp_path):
    output = run(
        BENCH, cases, "--repeats", "1", "--choice", "store=2", f"--benchmark_out={tmp_path}/out.json"
    )
    assert "/tile/32/" in output and "over 2 cases" in output
    rows = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
    assert [row["of_copy"] > 0 < row["choice1"] for row in rows] == [True, True]
    assert "backward-rows" in run(BENCH, cases, "--repeats", "1", "--backward")


def test_a_wrong_line_or_option_is_named(cases):
    assert "--threads is 'x'" in run(BENCH, cases, "--threads", "x", status=1)
    cases.write_text(CASE + "transpose dtype=f32 shape=2,2 out_strides=1,1\n")
    assert "cases.txt:2: transpose: the output overlaps itself" in run(BENCH, cases, status=1)


def test_a_trace_holds_each_problem_once_over_several_runs(tmp_path):
    for _ in range(2):
        run(BUILD / "riffle-layers", RIFFLE_TRACE=tmp_path / "trace.txt")
    assert len((tmp_path / "trace.txt").read_text().splitlines()) == 6
    assert "RIFFLE_TRACE: cannot write" in run(
        BUILD / "riffle-layers", status=1, RIFFLE_TRACE=tmp_path / "no/folder"
    )


def test_an_interrupted_tuner_keeps_what_it_finished_and_the_other_devices(cases, tmp_path):
    cases.write_text("".join(f"transpose dtype=f32 shape=300,{200 + i}\n" for i in range(200)))
    tuning = tmp_path / "tuning.txt"
    tuning.write_text("riffle-tuning 1\ndevice another\nkey => kernel=theirs\n")
    with subprocess.Popen(
        [BENCH, "tune", cases, "-o", tuning], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as tuner:
        while not tuner.stderr.readline().startswith("[2/200]"):
            assert tuner.poll() is None
        tuner.send_signal(signal.SIGINT)
        table = tuner.communicate()[0]
    assert tuner.returncode == 130 and "cases.txt:1 " in table and "interrupted" in table
    assert "kernel=theirs" in tuning.read_text() and sorted(tmp_path.iterdir()) == [cases, tuning]
    assert "/tile/" in run(BENCH, "kernels", cases, RIFFLE_TUNING=tuning)


def test_the_tuner_keeps_to_its_budget_and_overwrites_no_other_file(cases, tmp_path):
    assert "2 cases were not tuned" in run(
        BENCH, "tune", cases, "--budget", "0", "-o", tmp_path / "tuning.txt"
    )
    assert "not a tuning file" in run(BENCH, "tune", cases, "-o", cases, status=1)
    assert cases.read_text().startswith(CASE)
    assert "RIFFLE_TUNING: " in run(BENCH, cases, status=1, RIFFLE_TUNING=cases)


def slow_entries(cases):
    """The lines of a tuning file that gives each case the scalar kernel. The tuner drops or replaces them."""
    device = run(BENCH, cases, "--repeats", "1").split(", threads")[0]
    shapes = re.findall(r"shape=(\d+),(\d+)\s", cases.read_text())
    entries = [f"bits32 {a}:{b}:1 {b}:1:{a} => kernel=baseline/gather/32/1x1" for a, b in shapes]
    return ["riffle-tuning 1", f"device {device}", *entries]


def test_tuners_that_share_a_file_lose_no_change(tmp_path):
    files = [tmp_path / f"cases{i}.txt" for i in range(3)]
    for i, file in enumerate(files):
        file.write_text("".join(f"transpose dtype=f32 shape={100 + i},{200 + j}\n" for j in range(4)))
    tuning = tmp_path / "tuning.txt"
    tuning.write_text("".join(f"{line}\n" for file in files for line in slow_entries(file)))
    assert all("/gather/" in run(BENCH, "kernels", file, RIFFLE_TUNING=tuning) for file in files)
    with ThreadPoolExecutor(len(files)) as pool:
        list(pool.map(lambda file: run(BENCH, "tune", file, "-o", tuning, "--budget", "5"), files))
    assert "/gather/" not in tuning.read_text()


def test_the_tuner_keeps_a_link_its_files_mode_and_the_comments(cases, tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    other = "device another\nkey => kernel=theirs # theirs\n"
    real.write_text("# Ours\n" + "\n".join(slow_entries(cases)) + "  # measured in May\n" + other)
    real.chmod(0o640)
    link.symlink_to(real)
    run(BENCH, "tune", cases, "-o", link, "--budget", "2")
    text = real.read_text()
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640 and "/gather/32" not in text
    assert text.startswith("# Ours\n") and "  # measured in May\n" in text and other in text
    assert "it is no regular file" in run(BENCH, "tune", cases, "-o", tmp_path, status=1)


def test_a_full_disk_is_an_error_and_leaves_whole_lines(cases, tmp_path):
    for command in "kernels", "bench":
        output = run("sh", "-c", '"$@" > /dev/full', "-", BENCH, command, cases, status=1)
        assert "cannot write the output: No space left on device" in output
    limited = "sh", "-c", 'trap "" XFSZ; ulimit -f 1; "$@"', "-"  # 512 bytes
    trace, tuning = tmp_path / "trace.txt", tmp_path / "tuning.txt"
    trace.write_text("#" * 490 + "\n")
    assert "File too large" in run(*limited, BENCH, "kernels", cases, status=1, RIFFLE_TRACE=trace)
    assert trace.read_text() == "#" * 490 + "\n"
    text = "\n".join(["#" * 600, *slow_entries(cases)])
    tuning.write_text(text)
    assert "File too large" in run(*limited, BENCH, "tune", cases, "-o", tuning, "--budget", "1", status=1)
    assert tuning.read_text() == text and sorted(tmp_path.iterdir()) == [cases, trace, tuning]


def test_a_case_beyond_memory_is_named_with_its_size(cases):
    cases.write_text(CASE + "transpose dtype=f32 shape=1000000,1000000\n")
    assert "cases.txt:2: the case is too large: its tensors take 8000000 MB" in run(BENCH, cases, status=1)
    assert "/tile/" in run(BENCH, "kernels", cases)
    cases.write_text("transpose dtype=f32 shape=10000,5000\n")
    output = run("sh", "-c", 'ulimit -v 200000; "$@"', "-", BENCH, cases, status=1)
    assert "cases.txt:1: the case is too large: its tensors take 400 MB; the memory ran out" in output


@pytest.mark.parametrize("backend", ["cuda", "opencl"])
def test_the_harnesss_own_declarations_give_the_code_of_the_sdks(backend):
    sdk = re.search(
        rf"RIFFLE_{backend.upper()}_INCLUDE_DIR:PATH=(/.*)", (BUILD / "CMakeCache.txt").read_text()
    )
    if not sdk:
        pytest.skip("the SDK's header is not installed")

    def assembly(headers):
        paths = [f"-I{path}" for path in (headers, "bench", "runtime", "runtime/include")]
        # CUDA 13 renames this function, and drivers before 12.8 have only the old name.
        options = "-std=c++17", "-O2", "-S", "-o-", "-DcuEventElapsedTime=cuEventElapsedTime_v2"
        text = run("c++", *options, *paths, f"bench/harness/{backend}_device.cpp", cwd=ROOT)
        return re.sub(r"\.L[A-Z]*\d+", ".L", text).splitlines()

    assert assembly("bench/harness/sdk") == assembly(sdk[1])


def test_the_peers_give_riffles_bits(cases, tmp_path):
    cases.write_text(
        cases.read_text()
        + "pixel_shuffle dtype=f32 shape=1,8,4,4 factor=2\n"
        + "channel_shuffle dtype=f32 shape=2,3,3,12 groups=3 layout=nhwc\n"
        + "transpose dtype=u8 shape=9,7 strides=14,-2 out_strides=20,2 name=flipped\n"
        + "prelu_backward dtype=f32 shape=2,3,5 dy_strides=15,1,3 name=across\n"
        + "flip dtype=u8 shape=1,6,8,3 axis=3 | transpose perm=0,3,1,2 | normalize type=f32 axis=1\n"
        + "transpose dtype=f32 shape=1,8,4,4 perm=0,2,3,1 | quantize type=i8\n"
        + "pack_channels dtype=f32 shape=1,3,4,4 block=4\n"
        + "concat dtype=f32 shape=2,4,3,3 axis=1 count=2 | channel_shuffle groups=2\n"
    )
    output = run(
        sys.executable,
        "-m",
        "bench.peers",
        cases,
        "--threads",
        "1",
        "--repeats",
        "1",
        "--chart",
        tmp_path / "chart.svg",
        cwd=ROOT,
    )
    assert "geometric mean" in output and "other bits" not in output and "paddle is left out" not in output
    assert all(f"| {peer} |" in output for peer in ("opencv", "torchvision", "ncnn"))
    assert "| flipped |" in output and "| across |" in output
    assert "onnxruntime" in (tmp_path / "chart.svg").read_text()


def test_a_case_that_no_peer_takes_has_no_ratio():
    speeds = {"taken": {"riffle": 1, "numpy": 0.5}, "alone": {"riffle": 0.25}}
    table = runpy.run_path(ROOT / "bench/peers/report.py")["table"](speeds)
    assert "| taken | 1.00 | 0.50 | 2.00 |" in table and "| alone | 0.25 |  |  |" in table


def test_the_smallest_drawn_cases_have_a_shape_of_every_kind():
    command = [sys.executable, ROOT / "bench/draw.py", "1", "200", "0.01", "0.01"]
    drawn = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    assert "dtype=f64" in "".join(line for line in drawn.splitlines() if "name=heads" in line)
