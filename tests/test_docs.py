"""The examples in the docs work as they are printed."""

import re
from pathlib import Path

import pytest

from helpers import ROOT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_python_example():
    exec(*blocks("running.md", "python"), {})
    assert "Error analysis" in Path("errors.html").read_text()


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
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists(), target
