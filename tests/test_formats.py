"""Every format is readable, and keeps users' text as text."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import clarity_bench as cb
from helpers import edit_rows

NAMES = ["<script>document.title='x'</script>", "[bold]a[/bold]", "a | b", "=1+1", r"B&B $_{\x 5%"]
ANSWER = "</script><script>document.title='x'</script><img src=x> [bold] | &amp;"


@pytest.fixture
def workspace(own):
    changes = {"question": "=[bold]<b>|\x1b[31m", "interview_answer": ANSWER}
    edit_rows(own / "dev.jsonl", lambda rows: [row.update(changes) for row in rows[:20]])
    workspace = cb.Workspace("own")
    for count, name in enumerate(NAMES):
        Path("file").write_text("Ambivalent\n" * (30 - 3 * count) + "Clear Reply\n" * 3 * count)
        cb.score("file", name=name, workspace=workspace)
    cb.run_all(["majority", "tfidf"], workspace=workspace)
    return workspace


@pytest.fixture
def board(workspace):
    return cb.leaderboard(task="clarity", workspace=workspace)


@pytest.fixture
def reports(workspace, board):
    return [
        board,
        cb.leaderboard("dev", "test"),
        cb.compare(*NAMES, workspace=workspace),
        cb.compare("majority", "tfidf", workspace=workspace),
        cb.analyze("tfidf", workspace=workspace),
    ]


def test_the_terminal_fits_80_columns(reports):
    for report in reports:
        text = str(report)
        assert max(map(len, text.splitlines())) <= 80
        assert not {"\x1b", "…"} & set(text)
    assert all(name in str(reports[0]) for name in NAMES[1:])


def test_markdown(board):
    tokens = MarkdownIt().enable("table").parse(board.render("markdown"))
    children = [child for token in tokens if token.type == "inline" for child in token.children]
    assert {child.type for child in children} == {"text"}
    assert set(NAMES) <= {child.content for child in children}


def test_csv_and_json(board, reports):
    rows = list(csv.DictReader(board.render("csv").splitlines()))
    assert {row["name"] for row in rows} >= {"'=1+1", *NAMES} - {"=1+1"}
    assert [float(row["macro_f1"]) for row in rows] == [row.macro_f1 for row in board.rows]
    assert {row["name"] for row in json.loads(board.render("json"))["rows"]} >= set(NAMES)
    for report in reports:
        cells = [cell for row in csv.reader(report.render("csv").splitlines()) for cell in row]
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
        assert json.loads(report.render("json"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_latex_compiles(reports):
    body = "\n\\clearpage\n".join(report.render("latex") for report in reports)
    assert all(part in body for part in (r"B\&B", r"\toprule", r"\midrule", r"\bottomrule"))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]


def test_a_files_name_chooses_its_format(bench):
    bench("compare", "-o", "out/board.tex")
    assert Path("out/board.tex").read_text().startswith(r"\begin{table*}")
