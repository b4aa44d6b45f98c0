import subprocess
import sys

import numpy as np
import pytest

import riffle


def harness(*arguments):
    return subprocess.run([sys.executable, "-m", "riffle", *arguments], capture_output=True, text=True)


def test_a_loaded_file_changes_the_plans_that_were_cached(tmp_path):
    (tmp_path / "cases.txt").write_text("transpose dtype=f32 shape=40,30")
    device = harness(tmp_path / "cases.txt", "--repeats", "1").stdout.split(", threads")[0]
    entry = "bits32 40:30:1 30:1:40 => kernel=baseline/gather/32/1x1"
    (tmp_path / "tuning.txt").write_text(f"riffle-tuning 1\ndevice {device}\n{entry}\n")
    x = np.random.default_rng(0).random((40, 30), "f4")
    chain = riffle.Chain(x).transpose()
    untuned = chain.describe()
    riffle.load_tuning(tmp_path / "tuning.txt")
    try:
        assert "kernel: baseline/gather/32" in chain.describe()
        np.testing.assert_array_equal(chain.run(), x.T)
    finally:
        riffle.clear_tuning()
    assert chain.describe() == untuned


def test_a_wrong_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"none\.txt: No such file"):
        riffle.load_tuning(str(tmp_path / "none.txt"))
    done = harness("tune", tmp_path / "none.txt")
    assert done.returncode == 1 and "none.txt: No such file" in done.stderr
