"""Every format is readable, and keeps users' text as text."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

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


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(params=[1280, 375], ids=["wide", "narrow"])
def visit(browser, request):
    """Opens a report, and afterwards checks that it loaded nothing and ran none of its text."""
    page = browser.new_page(viewport={"width": request.param, "height": 800})
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: requests.append(sent.url))

    def open_report(report):
        report.save("page.html")
        page.goto(Path("page.html").resolve().as_uri())
        return page

    yield open_report
    assert (faults, requests) == ([], [page.url])
    assert page.title() != "x"
    assert page.evaluate(f"document.documentElement.scrollWidth <= {request.param}")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.close()


def test_the_leaderboard_page_sorts_and_plots(visit, board):
    page = visit(board)
    names = page.locator("td:nth-child(2)")
    assert names.all_text_contents() == [row.name for row in board.rows]
    assert page.locator("img").count() == 2
    for backwards in (False, True):
        page.get_by_role("button", name="F1").click()
        scores = list(map(float, page.locator("td:nth-child(3)").all_text_contents()))
        assert scores == sorted(scores, reverse=backwards)
    page.get_by_role("button", name="training").click()
    assert names.all_text_contents()[:2] == ["majority@default", "tfidf@default"]


def test_the_analysis_page_filters_items(visit, workspace):
    analysis = cb.analyze("tfidf", workspace=workspace)
    page, run = visit(analysis), analysis.run
    cards = page.locator("article")
    expect(cards).to_have_count(int((~run.scores["clarity"].right).sum()))
    verdicts = page.locator(".verdict").all_text_contents()
    confidences = [float(text.partition("(")[2][:5]) for text in verdicts]
    assert confidences == sorted(confidences, reverse=True)
    page.select_option("[name=outcome]", "all")
    page.fill("[name=text]", "</SCRIPT>")
    expect(page.locator(".answer")).to_have_text([ANSWER] * 20)
    page.fill("[name=text]", "")
    page.select_option("[name=task]", "evasion")
    page.select_option("[name=predicted]", run.labels("evasion")[0])
    expect(cards).to_have_count(run.labels("evasion").count(run.labels("evasion")[0]))
