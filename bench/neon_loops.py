"""Modelled cycles for a byte in the inner loops of the NEON kernels, over those of the loop that only copies.

Emulation says nothing of time, so this is how the ARM schedules are judged. It needs Debian's llvm-22.

python bench/neon_loops.py [GENERATOR [PART OF THE KERNELS' NAMES]]
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

CORES = "cortex-a55", "neoverse-n1", "neoverse-v2"
COPY = "neon/rows/8/64x1"
WIDTHS = {"8": 1, "16": 2, "32": 4, "64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}
NAME = re.compile(
    r"riffle_neon(?:_f16)?_(?:rows|tile|weave|unweave)_(b?f?\d+)_(\d+)x(\d+)(?:_uniform|_step[2-4]|_gathering)?"
)
ITERATIONS = 100


def inner_loop(assembly: str) -> str:
    """The first innermost loop, which is the one for whole cells."""
    found = re.search(
        r"^(\.LBB\d+_\d+):(?:(?!^\.LBB).)*?Inner Loop Header(.*?\1)$", assembly, re.DOTALL | re.MULTILINE
    )
    if found is None:
        raise ValueError("a kernel has no inner loop")
    return "\n".join(re.findall(r"^\t[a-z].*", found[2], re.MULTILINE))


def cycles(loop: str, core: str) -> float:
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.run(command, input=loop, stdout=subprocess.PIPE, text=True, check=True).stdout
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / ITERATIONS


def cycles_for_a_byte(generator: str, only: str) -> dict[str, list[float]]:
    """Of each kernel, on each core."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        options = ["--targets", "neon,neon-f16", "--platform", "arm-64-linux", "--only", only]
        subprocess.run([generator, "assembly", *options, "--output", folder], check=True)
        for path in sorted(Path(folder).glob("*.s")):
            if name := NAME.fullmatch(path.stem):
                size = WIDTHS[name[1]] * int(name[2]) * int(name[3])
                loop = inner_loop(path.read_text())
                found[path.stem.removeprefix("riffle_")] = [cycles(loop, core) / size for core in CORES]
    return found


def main(generator: str = "build/release/riffle-generate", only: str = "neon") -> None:
    (copy,) = cycles_for_a_byte(generator, COPY).values()
    print(f"{'':34}", *(f"{core:>12}" for core in CORES))
    print(f"{'cycles for a byte of the copy':34}", *(f"{own:12.3f}" for own in copy))
    for name, kernel in cycles_for_a_byte(generator, only).items():
        print(f"{name:34}", *(f"{own / least:12.2f}" for own, least in zip(kernel, copy, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
