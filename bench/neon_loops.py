"""Instructions for each byte in the inner loops of the NEON kernels, beside the loop that only copies.

Emulation says nothing of time, so this is how the ARM schedules are judged.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

WIDTHS = {"8": 1, "16": 2, "32": 4, "64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}


def inner_loop(assembly: str) -> list[str]:
    """The mnemonics of the first innermost loop, which is the one for whole cells."""
    found = re.search(
        r"^(\.LBB\d+_\d+):(?:(?!^\.LBB).)*?Inner Loop Header(.*?\1)$", assembly, re.DOTALL | re.MULTILINE
    )
    return re.findall(r"^\t([a-z][\w.]*)", found[2], re.MULTILINE) if found else []


def main(generator: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--targets", "neon,neon-f16", "--platform", "arm-64-linux", "--output", folder]
        subprocess.run([generator, "assembly", *options], check=True)
        for path in sorted(Path(folder).glob("*.s")):
            name = re.fullmatch(
                r"riffle_(\w+?)_(rows|tile|weave|unweave)_(\w+?)_(\d+)x(\d+)(_uniform)?", path.stem
            )
            if name is None or "backward" in path.stem:
                continue
            loop = inner_loop(path.read_text())
            size = WIDTHS[name[3]] * int(name[4]) * int(name[5])
            structured = " ".join(sorted({word for word in loop if re.fullmatch("(ld|st)[234]", word)}))
            print(f"{path.stem[7:]:40} {len(loop) / size:5.2f} {structured}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "build/release/riffle-generate")
