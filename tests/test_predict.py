"""Labelling a user's own text."""

import csv
import io
import json
import shutil
import tracemalloc
from pathlib import Path

import pyarrow.parquet
import pytest

import clarity_bench as cb
from clarity_bench.runs import labelling
from helpers import probabilities

SAMPLE = "--benchmark", "sample"


@pytest.fixture
def run(sample):
    return cb.run("tfidf", workspace=sample)


@pytest.fixture
def rows(sample, monkeypatch):
    monkeypatch.setattr(labelling, "BATCH", 7)
    return [
        {
            "No": f"00{n}",
            "Question": q,
            "Answer": a,
            "interview_question": turn,
            "note": '=a;"b"\r\nç',
        }
        for n, (q, a, turn) in enumerate(sample.split("dev").examples)
    ]


def write(path, rows, separator=",", title=""):
    with Path(path).open("w", encoding="utf-8-sig" if title else "utf-8", newline="") as file:
        file.write(title)
        csv.writer(file, delimiter=separator).writerows([rows[0], *(row.values() for row in rows)])


def read(path, separator=","):
    return list(
        csv.DictReader(
            io.StringIO(Path(path).read_bytes().decode("utf-8-sig")), delimiter=separator
        )
    )


@pytest.mark.parametrize("kind", ["csv", "tsv", "excel.csv", "jsonl", "parquet"])
def test_a_file_keeps_its_rows_and_gains_the_runs_labels(bench, run, rows, kind):
    source, output = Path(f"in.{kind}"), Path(f"out.{kind}")
    separator = {"tsv": "\t", "excel.csv": ";"}.get(kind, ",")
    if kind == "jsonl":
        source.write_text("".join(json.dumps(row) + "\n\n" for row in rows))
    elif kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), source)
    else:
        write(source, rows, separator, "Interviews, May;;\r\n;;\r\n" * (kind == "excel.csv"))
    bench("predict", "tfidf", source, "-o", output, *SAMPLE)
    if kind == "jsonl":
        found = list(map(json.loads, output.read_text().splitlines()))
    elif kind == "parquet":
        found = pyarrow.parquet.read_table(output).to_pylist()
    else:
        title = "\ufeffInterviews, May;;\r\n\r\n".encode() * (kind == "excel.csv")
        assert output.read_bytes().startswith(title)
        output.write_bytes(output.read_bytes().removeprefix(title))
        found = read(output, separator)
    assert [dict(list(row.items())[:5]) for row in found] == rows
    assert [row["predicted_evasion"] for row in found] == run.labels("evasion")
    replies = [float(row["predicted_clarity_Clear Reply"]) for row in found]
    assert replies == pytest.approx(probabilities(run)[:, 0], abs=1e-6)


def test_the_organisers_file(bench, run, shared):
    file = shared / "qevasion" / "clarity_task_evaluation_dataset.csv"
    found = list(csv.DictReader(io.StringIO(bench("predict", run.id, file).stdout)))
    assert [dict(list(row.items())[:20]) for row in found] == read(file)
    assert len(found) == 237


@pytest.mark.parametrize("system", ["tfidf", "chunk-maxpool", "nli-hierarchical"])
def test_a_saved_system_needs_no_store_and_takes_any_answer(
    bench, sample, tiny, tiny_nli, rows, system
):
    settings = {"chunk-maxpool": tiny | {"folds": 2}, "nli-hierarchical": tiny_nli}.get(system, {})
    if settings:
        settings["encoder"] = shutil.copytree(settings["encoder"], "encoder")
    run = cb.run(system, profile="quick", settings=settings, workspace=sample)
    bench("save", run.id, "first")
    for gone in ("store", "encoder"):
        shutil.rmtree(gone, ignore_errors=True)
    Path("first").rename("moved")
    write("in.csv", [*rows, rows[0] | {"Answer": ""}, rows[0] | {"Answer": "Well, no. " * 25_000}])
    assert cb.predict("moved", "in.csv", "out.csv") == 32
    assert [row["predicted_clarity"] for row in read("out.csv")[:30]] == run.labels("clarity")
    empty, long = read("out.csv")[30:]
    assert (empty["predicted_clarity"], bool(long["predicted_clarity"])) == ("", True)
    assert ("of the answer was read" in long["predicted_note"]) == (system == "nli-hierarchical")
    next(Path("moved").rglob("*.safetensors")).write_bytes(b"")
    assert "is damaged" in bench.refusal("predict", "moved", "in.csv")


def test_one_pair(bench, run):
    words = "predict", run.id, "--question", "Who?", "--answer", "Sorry, what do you mean?"
    found = bench.json(*words)["evasion"]
    assert found["label"] == "Clarification"
    assert sum(found["probabilities"].values()) == pytest.approx(1)
    assert "Clear Non-Reply" in bench(*words).stdout


def test_an_empty_text_gets_no_label_and_the_reason(bench, run, monkeypatch):
    monkeypatch.setattr(labelling, "BATCH", 2)
    Path("in.csv").write_text("question,answer\nWhy?, \nWhy?\n,No.\nWhy?,No.\n")
    bench("predict", run.id, "in.csv", "-o", "out.csv")
    found = [
        (
            bool(row["predicted_clarity"]),
            bool(row["predicted_clarity_Ambivalent"]),
            row["predicted_note"],
        )
        for row in read("out.csv")
    ]
    reasons = ["the answer is empty", "the answer is empty", "the question is empty"]
    assert found == [*((False, False, reason) for reason in reasons), (True, True, "")]
    one = bench.json("predict", run.id, "--question", "Why?", "--answer", "")["clarity"]
    assert (one["label"], one["probabilities"], one["note"]) == (None, None, reasons[0])


def test_decomposed_accents_get_the_same_probabilities(run):
    fitted = cb.load(run)
    assert fitted.label("Caf\u00e9?", "No\u00ebl.") == fitted.label("Cafe\u0301?", "Noe\u0308l.")


def test_a_long_sheet_is_not_kept_in_memory(run, monkeypatch):
    def peak(count):
        Path("in.csv").write_text("question,answer\n" + f"Why?,{'No' * 5000}\n" * count)
        tracemalloc.start()
        cb.predict(run, "in.csv", "out.csv")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    monkeypatch.setattr(labelling, "BATCH", 50)
    small = peak(60)
    assert peak(600) < small + 2_000_000  # the further rows hold 5.4 MB


def test_other_column_names(bench, run):
    Path("in.csv").write_text("asked,said\nWho?,I don't know.\n")
    assert "--question-column" in bench.refusal("predict", run.id, "in.csv")
    names = "--question-column", "asked", "--answer-column", "Said"
    assert "Claims ignorance," in bench("predict", run.id, "in.csv", *names).stdout.splitlines()[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"question,answer\n", "no rows"),
        (b'question,answer\nWhy?,"Because\nWho?,Me\n', "line 2: a cell starts with a quote"),
        (b"question,answer\nWhy?,Well, because\n", "line 2: 3 cells"),
        (b"question,answer,predicted_clarity\nWhy?,No,x\n", "--prefix"),
    ],
)
def test_a_bad_file_leaves_the_output_as_it_was(bench, run, content, message):
    Path("in.csv").write_bytes(content)
    Path("out.csv").write_text("mine")
    assert message in bench.refusal("predict", run.id, "in.csv", "-o", "out.csv", "--force")
    assert Path("out.csv").read_text() == "mine"


def test_pruned_weights_can_be_fitted_again(bench, run, sample):
    cb.prune(workspace=sample)
    words = "predict", run.id, "--question", "Who?", "--answer", "Me."
    bench(*bench.refusal(*words).partition(": bench ")[2].split())
    assert bench.json(*words)["clarity"]["label"]
