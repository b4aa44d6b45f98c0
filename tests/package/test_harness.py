import json
import signal
import subprocess
import sys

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
    assert all(
        row["of_copy"] > 0 < row["choice1"]
        for row in json.loads((tmp_path / "out.json").read_text())["benchmarks"]
    )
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
