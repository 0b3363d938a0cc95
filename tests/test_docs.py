"""The examples in the docs work as they are printed."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

from helpers import ROOT


def read(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", read(page), re.DOTALL)


def test_the_python_example():
    exec(*blocks("running.md", "python"), {})
    assert "Error analysis" in Path("errors.html").read_text()


def test_the_tutorial(bench, install, monkeypatch):
    """Its `pip install` is stood in for; test_authoring.py installs such a package for real."""
    printed = ""
    for language, text in re.findall("```(sh|python)\n(.*?)```", read("tutorial.md"), re.DOTALL):
        if language == "python":
            Path(re.search("Replace `(.*?)` with", read("tutorial.md"))[1]).write_text(text)
            continue
        for program, *words in map(shlex.split, text.splitlines()):
            if program == "pip":
                project = tomllib.loads(Path(words[-1], "pyproject.toml").read_text())["project"]
                install(*project["entry-points"]["clarity_bench"].values(), "")
                monkeypatch.syspath_prepend(Path(words[-1], "src").resolve())
            else:
                printed += bench(*words).stdout
                if words[0] == "table":
                    printed += bench(*words[:-1], "results.md").stdout
    printed += Path("results.md").read_text("utf-8")

    def without_figures(text):
        return re.sub(r"[-\d.─ ]|\\\*", "", text)

    table = "".join(re.findall(r"^\|.*\n", read("tutorial.md"), re.MULTILINE))
    for shown in (*blocks("tutorial.md", "text"), table):
        assert without_figures(shown) in without_figures(printed)
    assert "predictions are identical" in printed
    assert "Opening words (ours) & 0." in Path("results.tex").read_text("utf-8")


def test_the_command_reference_is_current():
    render = runpy.run_path(ROOT / "docs" / "commands.py")["render"]
    assert read("commands.md") == render(), "run `python docs/commands.py`"


def test_the_benchmark(bench):
    Path("benchmarks.toml").write_text(*blocks("data.md", "toml"))
    Path("hearings").mkdir()
    Path("hearings/train.csv").write_text("q,a,label\nWhy?,Because.,Answered\nWho?,Next.,avoided\n")
    Path("hearings/dev.csv").write_text("q,a,first,second\nHow?,Next.,,Avoided\n")
    words = "run", "--benchmark", "hearings", "--system"
    assert bench.json(*words, "tfidf")["scores"]["stance"]["macro_f1"] == 1
    assert "needs the task clarity" in bench.refusal(*words, "nli-flat")


def test_the_suite(bench):
    Path("benchmarks.toml").write_text(*blocks("papers.md", "toml"))
    words = "suite", "windows", "--benchmark", "sample", "--profile", "quick", "--dry-run"
    assert len(bench.json(*words)["jobs"]) == 2


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.+)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
