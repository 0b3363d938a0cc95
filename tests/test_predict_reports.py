"""From a transcript to a report, with shares by group. All text here is model-written."""

import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest

import clarity_bench as cb
from clarity_bench.commands.predict import label_file
from clarity_bench.data.documents import EXAMPLE
from clarity_bench.store.committed import commit
from helpers import SAMPLE, edit_rows

OWN = "--benchmark", "own"


@pytest.fixture
def workspace(own):
    declared = Path("benchmarks.toml")
    declared.write_text(declared.read_text().replace('"taxonomy"', '"tfidf"'))
    return cb.Workspace("own")


@pytest.fixture
def interviews():
    """A sheet with a speaker for each row, and the gold of each."""
    rows = list(map(json.loads, (SAMPLE / "train.jsonl").read_text().splitlines()))
    cells = [
        ["Zoe" if n % 3 else "Abe", r["question"], r["interview_answer"]]
        for n, r in enumerate(rows)
    ]
    write("in.csv", [["who spoke", "question", "answer"], *cells])
    return [row["clarity_label"] for row in rows]


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write(path, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def test_the_example_goes_to_a_report_and_the_system_is_fitted_once(bench, workspace):
    first, second = (bench("predict", "--example", "-o", "report.html", *OWN) for _ in range(2))
    assert ["only once" in each.stderr for each in (first, second)] == [True, False]
    assert "labelled 12 rows" in second.stderr
    assert "The speaker openly gives no answer." in Path("report.html").read_text()
    cb.prune(workspace=workspace)
    assert "Who signed off" in bench("predict", "--example", *OWN).stdout


def test_a_faulty_request_is_refused_before_any_fit(bench, workspace):
    Path("notes.txt").write_text("Nobody speaks here.\n")
    assert "names no speaker" in bench.refusal("predict", "notes.txt", *OWN)
    Path("long.txt").write_text("Q: Why?\n" * 500_001)
    assert "500,000 lines" in bench.refusal("predict", "long.txt", *OWN)
    Path("empty.csv").touch()
    assert "empty.csv is empty" in bench.refusal("predict", "empty.csv", *OWN)
    assert "no column 'party'" in bench.refusal("predict", "--example", "--by", "party", *OWN)
    assert "--force" not in bench.refusal("predict", "notes.txt", "-o", "notes.txt", *OWN)
    assert not cb.stored_runs(workspace=workspace)
    declared = Path("benchmarks.toml")
    declared.write_text(declared.read_text().replace('recommended = "tfidf"', ""))
    assert "recommends no system" in bench.refusal("predict", "--example", *OWN)


def test_a_pairing_can_be_written_and_then_labelled(bench, workspace):
    Path("talk.txt").write_text(f"[00:00:01] Q. Ready?\n{EXAMPLE.read_text()}", "utf-16")
    bench("predict", "talk.txt", "--dry-run", "-o", "pairs.xlsx", *OWN)
    assert not cb.stored_runs(workspace=workspace)
    assert "--force" in bench.refusal("predict", "talk.txt", "--dry-run", "-o", "pairs.xlsx", *OWN)
    for source, output in (("talk.txt", "direct.xlsx"), ("pairs.xlsx", "edited.xlsx")):
        bench("predict", source, "-o", output, *OWN)
    direct, edited = (
        list(openpyxl.load_workbook(f"{n}.xlsx").active.values) for n in ("direct", "edited")
    )
    assert direct == edited
    assert direct[-1][:2] == (11, 71)


def test_a_sheet_of_turns_keeps_its_columns_and_its_text_stays_text(bench, workspace):
    turns = [["Ana", "Is it late? Who pays?"], ["Kofi", "=1+1 is all that I can say."]]
    write("turns.csv", [["Day", "Speaker", "Text"], *(["Mon", *turn] for turn in turns)])
    bench("predict", "turns.csv", "-o", "out.csv", *OWN)
    header, *rows = read("out.csv")
    assert header[5:9] == ["question", "answer", "Day", "predicted_clarity"]
    assert [row[5:8] for row in rows] == [
        [question, "'=1+1 is all that I can say.", "Mon"]
        for question in ("Is it late?", "Who pays?")
    ]


def test_how_often_a_label_was_right_comes_from_the_same_system(workspace, own):
    def held_out(run=None):
        return label_file(EXAMPLE, run=run, workspace=cb.Workspace("own")).data()["held_out"]

    cb.run("tfidf", "cv", settings={"c": 0.1}, limit=40, workspace=workspace)
    assert (held_out()["split"], held_out()["rows"]) == ("dev", 30)
    cv = cb.run("tfidf", "cv", workspace=workspace)
    cb.load(cb.run("tfidf", workspace=workspace), workspace=workspace).save("saved")
    commit(cv, Path("leaderboards"))
    shutil.rmtree("store")
    report = label_file(EXAMPLE, run="saved", workspace=cb.Workspace("own"))
    assert report.data()["held_out"] == {"run": cv.id, "split": "cv", "rows": 108}
    bands = [band for each in report.reliability.bands["clarity"].values() for band in each]
    assert sum(band.right for band in bands) / 108 == pytest.approx(cv.scores["clarity"].accuracy)
    for item in report.data()["items"]:
        band = item["labels"]["clarity"]["held_out"]
        is_trusted = bool(band) and band["rows"] >= 20 and band["right"] >= 0.6 * band["rows"]
        assert (item["check"] is None) == is_trusted

    edit_rows(own / "train.jsonl", list.pop)
    unknown = label_file(EXAMPLE, run="saved", workspace=cb.Workspace("own"))
    assert "is right is unknown" in unknown.render("html")


def test_shares_are_the_models_until_a_sample_corrects_them(bench, workspace, interviews):
    cb.run("majority", workspace=workspace)
    words = "predict", "majority", "in.csv", "--by", "Who spoke", *OWN
    assert "The model's shares" in bench(*words).stdout
    words = *words, "--sample", "sample.csv", "--sample-size", 36
    shares = bench.json(*words)["shares"]
    assert [(each["group"], each["rows"]) for each in shares] == [("Abe", 36), ("Zoe", 72)]
    assert shares[0]["shares"]["Ambivalent"] == {"model": 1, "share": None, "interval": None}

    header, *drawn = read("sample.csv")
    assert (header[-1], len(drawn)) == ("clarity", 72)
    filled = [[*row[:-1], interviews[int(row[0]) - 1].lower()] for row in drawn]
    write("sample.csv", [header, *reversed(filled)])
    whole, half = (each["shares"]["Ambivalent"] for each in bench.json(*words)["shares"])
    assert whole["interval"] == [interviews[::3].count("Ambivalent") / 36] * 2
    assert 0 < half["interval"][0] < half["share"] < half["interval"][1] < 1

    write("sample.csv", [header, *filled[:10]])
    assert "skips" not in bench(*words).stderr
    write("sample.csv", [header, *filled[10:]])
    assert "skips 5 rows" in bench(*words).stderr
    write("sample.csv", [header, [*filled[0][:-1], "Ambivalnet"]])
    assert "Did you mean 'Ambivalent'" in bench.refusal(*words)
    write("sample.csv", [header, [filled[1][0], *filled[0][1:]]])
    assert "isn't that row" in bench.refusal(*words)
    assert "of its own" in bench.refusal(*words, "-o", "sample.csv")


def test_the_page_filters_its_questions_and_shows_text_as_text(browser, workspace):
    Path("talk.txt").write_text(EXAMPLE.read_text().replace("ferry", "<img src=x> ferry"))
    items = label_file("talk.txt", "report.html", by="speaker", workspace=workspace).data()["items"]
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(Path("report.html").resolve().as_uri())
    shown = page.locator(".judged:visible")
    assert (shown.count(), page.locator("img").count()) == (12, 0)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.select_option("[name=group]", "COMMISSIONER LINDQVAR")
    assert shown.count() == 3
    page.fill("[name=words]", "i don\u2019t KNOW")
    assert shown.count() == 1
    page.click(".lead a")
    page.wait_for_function("() => !document.querySelector('[name=words]').value")
    assert shown.count() == sum(bool(item["check"]) for item in items)
