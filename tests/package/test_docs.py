"""Every snippet of the README and the docs, today's and the first release's."""

import re
import sys

import pytest
from helpers import BUILD, ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = ROOT / "tests/released/programs.md"
WALK_THROUGHS = [ROOT / "docs/tuning.md", ROOT / "docs/schedules.md"]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def snippets(*languages):
    """One that has not changed since the first release runs once."""
    names = {block: f"{page.name}-{i}" for page in (RELEASED, *PAGES) for i, block in enumerate(blocks(page))}
    return [pytest.param(*block, id=name) for block, name in names.items() if block[0] in languages]


@pytest.mark.parametrize(("language", "text"), snippets("cpp", "c"))
def test_programs_compile_and_run(flags, tmp_path, language, text):
    (tmp_path / f"snippet.{language}").write_text(text)
    compiler = ["c++", "-std=c++17"] if language == "cpp" else ["cc", "-std=c99"]
    run(*compiler, "-Wall", "-Werror", f"snippet.{language}", *flags, "-o", "snippet", cwd=tmp_path)
    output = run(tmp_path / "snippet")
    assert all(promised in output for promised in re.findall(r"prints: (.*?)(?: \*/)?$", text, re.MULTILINE))


@pytest.mark.parametrize(("language", "text"), snippets("python"))
def test_python_runs(language, text):
    assert "assert " in text
    run(sys.executable, "-c", text)


@pytest.mark.parametrize(("language", "text"), snippets("text"))
def test_case_and_tuning_files_are_read(tmp_path, language, text):
    (tmp_path / "file").write_text(text)
    if text.startswith("riffle-tuning"):
        run(BUILD / "riffle-upsample", RIFFLE_TUNING=tmp_path / "file")
    else:
        assert "/" in run(BUILD / "riffle-bench", "kernels", tmp_path / "file")


def test_every_other_snippet_is_run_by_ci_or_in_a_walk_through():
    for page in PAGES:
        for language, text in blocks(page):
            if language not in ("c", "cpp", "python", "text") and page not in WALK_THROUGHS:
                assert [line.split()[:2] for line in text.splitlines()] == [
                    ["./dev", "run"],
                    ["./dev", "test"],
                ], page


def test_every_link_leads_to_a_file():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_walk_throughs_tune_regenerate_and_cut_down(prefix, tmp_path):
    (tmp_path / "riffle").symlink_to(ROOT)
    script = "\n".join(text for page in WALK_THROUGHS for language, text in blocks(page) if language == "sh")
    # If the walk-through's schedule ever changes, the released one needs a build of its own.
    assert dict(blocks(RELEASED))["schedule"] in script
    output = run("sh", "-ec", f'PATH="{prefix}/bin:{BUILD}:$PATH"\n{script}', cwd=tmp_path)
    assert "gain: geometric mean" in output and "Lines to add:" in output
    assert re.search(r"\d\.\d\d baseline/tile/32/8x4\n", output) and re.search(
        r"\d\.\d\d baseline/rows/8/64x1-pairs\n", output
    )
    assert output.count(" exact ") == 12

    (tmp_path / "empty.cpp").write_text("int main() {}")
    run("c++", "-s", "empty.cpp", "-o", "empty", cwd=tmp_path)
    run("strip", "mine/riffle-layers", "-o", "cut", cwd=tmp_path)
    run("strip", BUILD / "riffle-layers", "-o", "whole", cwd=tmp_path)
    added = {
        name: (tmp_path / name).stat().st_size - (tmp_path / "empty").stat().st_size
        for name in ("cut", "whole")
    }
    assert added["cut"] <= 400_000 and added["whole"] <= 6_000_000, added
