import shutil

import pytest
from helpers import BUILD, ROOT, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def flags(prefix):
    return run(
        "pkg-config", "--cflags", "--libs", "riffle", PKG_CONFIG_PATH=next(prefix.rglob("pkgconfig"))
    ).split()


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the sources as they are now."""
    folder = tmp_path_factory.mktemp("git") / "riffle"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", ".*", "__pycache__"))
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test"],
    ):
        run("git", *command, cwd=folder)
    return folder
