import csv
import re
import shutil
import subprocess
from pathlib import Path
from statistics import fmean, stdev

import pytest
from markdown_it import MarkdownIt

import clarity_bench as cb
from clarity_bench.scoring.significance import holm
from guessing import GUESSING
from helpers import edit_rows

SAMPLE = "--benchmark", "sample"
HOSTILE = "[x] B&B $_{\\input 5% #1 ^~ <b>*a* | λ≥Ω é\n\\end{table}"
ACL = r"""\documentclass[11pt,twocolumn]{article}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{16cm}\setlength{\columnsep}{0.6cm}\setlength{\oddsidemargin}{0cm}
\begin{document}%s\end{document}"""


@pytest.fixture
def runs(install, sample):
    install("guesser", GUESSING)
    guesses = cb.run_all(["guess"], seeds=3, workspace=sample)
    return [*guesses, *cb.run_all(["majority", "tfidf"], workspace=sample)]


def test_cells_are_the_seeds_mean_and_deviation_and_compares_test(runs, sample):
    table = cb.table("guess", "tfidf", baseline="majority", tasks="evasion", workspace=sample)
    base, guess, tfidf = table.scores
    f1 = [run.scores["evasion"].macro_f1 for run in runs]
    assert (base.name, base.macro_f1, base.p_value) == ("majority@default", f1[3], None)
    assert (guess.macro_f1, guess.sd, tfidf.sd) == (fmean(f1[:3]), stdev(f1[:3]), None)
    pairs = [
        cb.compare("majority", name, task="evasion", workspace=sample).pairs[0]
        for name in ("guess", "tfidf")
    ]
    assert [guess.p_value, tfidf.p_value] == holm([pair["p_value"] for pair in pairs])
    assert tfidf.p_value < 0.05 < guess.p_value
    assert table.tables()[0].cells == [
        ["majority@default", f"{f1[3]:.3f}"],
        ["guess@default", f"{guess.macro_f1:.3f} ± {guess.sd:.3f}"],
        ["tfidf@default", f"{f1[4]:.3f}*"],
    ]
    assert re.findall(r"\\textbf{(.*?)}", table.render("latex")) == [f"{f1[4]:.3f}"]
    given = cb.table(runs[:3], runs[4], baseline=runs[3], tasks="evasion", workspace=sample)
    assert given.data() == table.data()


def test_markdown_has_the_names_as_text_and_each_best_in_bold(bench, runs):
    words = "table", "guess", "tfidf", runs[4].id, "--name", "guess", HOSTILE, *SAMPLE
    assert "Two rows are called" in bench.refusal(*words)
    bench(*words, "--name", runs[4].id, "Again", "--digits", 2, "-o", "table.md")
    tokens = MarkdownIt().enable("table").parse(Path("table.md").read_text("utf-8"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text", "strong_open", "strong_close"}
    texts = ["".join(part.content for part in cell) for cell in cells]
    bold = [text for text, cell in zip(texts, cells, strict=True) if len(cell) > 1]
    assert bold == [f"{score.macro_f1:.2f}" for score in runs[4].scores.values()] * 2
    assert " ".join(HOSTILE.split()) in texts
    assert "Again is tfidf@default" in " ".join(texts)


def test_splits_are_columns_and_a_gap_comes_with_its_command(bench, runs, sample):
    cb.run_all(["guess"], "cv", seeds=3, workspace=sample)
    words = "table", "guess", runs[1].id, "majority", "--split", "dev", "--split", "cv", *SAMPLE
    result = bench(*words, "--task", "clarity", "--format", "csv")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    found = [(row["split"], len(row["runs"].split(";"))) for row in rows]
    assert found == [("dev", 3), ("dev", 1), ("dev", 1), ("cv", 3), ("cv", 1)]
    assert rows[4]["runs"] == rows[3]["runs"].split("; ")[1]
    assert "bench run --system majority --profile default --split cv" in result.stderr
    assert "no tests" in bench(*words, "--baseline", "majority").stderr


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "csv", "json", "html"])
def test_an_optimistic_score_says_so_whatever_its_row_is_called(sample, format):
    run = cb.run("majority", "validation", settings={"validation": 0.2}, workspace=sample)
    table = cb.table(run, names={run.name: "Ours"}, splits="validation", workspace=sample)
    assert "ptimistic" in table.render(format)


def test_a_published_result_is_a_marked_row_and_is_never_tested(real):
    table = cb.table("B&B", "tfidf", baseline="majority", tasks="clarity", workspace=real)
    assert table.tables()[0].cells[1] == ["B&B", "0.60 (a)"]
    assert "(a) As published" in table.render("latex")
    with pytest.raises(cb.BenchError, match="only a published figure"):
        cb.table("tfidf", baseline="B&B", workspace=real)


def test_mistakes_are_refused_with_a_remedy(bench, own):
    first = cb.run("majority", workspace=cb.Workspace("own"))
    edit_rows(own / "dev.jsonl", lambda rows: rows[0].update(question="Another?"))
    cb.run("majority", workspace=cb.Workspace("own"))
    cases = {
        "different items or gold": [first.id],
        "Did you mean 'majority'": ["--name", "majorty", "Mine"],
        "name is empty": ["--name", "majority", " "],
        "can't be a label": ["--label", r"a}\input{x"],
        "1 to 6 digits": ["--digits", "0"],
        "No row has a score for cv": ["--split", "cv"],
        "Unknown split": ["--split", "eval"],
        "Unknown task": ["--task", "clear"],
        "another benchmark": [cb.run("majority", workspace=cb.Workspace("sample")).id],
    }
    for message, words in cases.items():
        assert message in bench.refusal("table", "majority", *words, "--benchmark", "own")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_latex_fits_an_acl_column(runs, sample):
    for split in ("cv", "validation"):
        cb.run_all(["guess"], split, seeds=2, workspace=sample)
        cb.run("majority", split, workspace=sample)
    plain = {"guess": "Random guesses", "majority": "Majority", "tfidf": "TF-IDF"}
    long = {"guess": "Chunked RoBERTa with max-pooling and a prior", "majority": "W" * 90}
    tables = [
        cb.table(*plain, names=names, splits=splits, baseline="majority", workspace=sample, **more)
        for names, splits, more in [
            (plain, ["dev"], {}),
            (plain, ["cv", "dev"], {}),
            (long, ["dev"], {"tasks": "evasion"}),
            (long | {"tfidf": HOSTILE}, ["cv", "validation", "dev"], {"caption": HOSTILE}),
            (plain, ["cv", "validation", "dev"], {"wide": True}),
        ]
    ]
    Path("paper.tex").write_text(ACL % "\n".join(t.render("latex") for t in tables), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert "Overfull" not in result.stdout
