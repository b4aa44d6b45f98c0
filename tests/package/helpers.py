"""These tests take the build that `./dev test` has made, and use it as users would."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "release"


def run(*command, cwd=None, status=0, **environment):
    """The command's output, errors included."""
    if shutil.which(command[0]) is None and not Path(command[0]).is_absolute():
        pytest.skip(f"{command[0]} is not installed")
    environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(
        command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == status, done.stdout[-4000:]
    return done.stdout
