"""A score is against today's gold, and says so if a system could have seen its rows."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import clarity_bench as cb
from helpers import edit_rows, plugin, sets

OWN, SAMPLE = ("--benchmark", "own"), ("--benchmark", "sample")


def test_every_command_scores_against_todays_gold(bench, own):
    bench("run", "--system", "tfidf", "--system", "majority", *OWN)
    bench("ensemble", "tfidf", "majority", "--name", "both", *OWN)
    bench("publish", "tfidf", *OWN)
    labels = cb.find_run("tfidf", workspace=cb.Workspace("own")).labels("clarity")
    edit_rows(
        own / "dev.jsonl",
        lambda rows: [r.update(clarity_label=each) for r, each in zip(rows, labels, strict=True)],
    )

    def clarity(*words):
        return bench.json(*words, *OWN)["scores"]["clarity"]["macro_f1"]

    def board(*words):
        rows = bench.json("compare", *words, "--task", "clarity", *OWN)["rows"]
        assert len({row["signature"] for row in rows}) == 1
        return [row["macro_f1"] for row in rows if row["name"] == "tfidf@default"]

    assert board() == board("tfidf", "majority") == board("--runs-dir", "empty") == [1]
    assert clarity("analyze", "tfidf") == clarity("run", "--system", "tfidf") == 1
    assert clarity("ensemble", "tfidf", "majority", "--weights", "999,1") == 1
    assert clarity("analyze", "both") == clarity("ensemble", "tfidf", "majority", "--name", "both")
    bench("publish", *OWN)
    assert "1.000" in Path("leaderboards/README.md").read_text()
    bench("publish", "tfidf", *OWN)
    published = json.loads(Path("leaderboards/runs/own/tfidf@default.dev/run.json").read_text())
    assert published["scores"]["clarity"]["macro_f1"] == 1


def test_without_the_data_a_run_keeps_its_gold_and_with_other_items_it_says_so(bench, own):
    score = bench.json("run", "--system", "tfidf", *OWN)["scores"]["clarity"]["macro_f1"]
    edit_rows(own / "dev.jsonl", list.pop)
    assert "the gold of that time" in bench("compare", *OWN).stderr
    (own / "dev.jsonl").unlink()
    assert bench.json("compare", *OWN)["rows"][0]["macro_f1"] == score


@pytest.mark.parametrize("format", ["terminal", "json", "csv", "markdown", "latex"])
def test_a_dev_that_repeats_train_says_so_wherever_it_is_shown(bench, own, format):
    first = list(map(json.loads, (own / "train.jsonl").read_text().splitlines()[:7]))

    def repeat(rows):
        for row, seen in zip(rows, first, strict=False):
            row.update(question=seen["question"], interview_answer=seen["interview_answer"].upper())

    edit_rows(own / "dev.jsonl", repeat)
    for words in (
        ["run", "--system", "tfidf", "--system", "majority"],
        ["compare"],
        ["compare", "tfidf", "majority"],
        ["ensemble", "tfidf", "majority"],
        ["analyze", "tfidf"],
    ):
        shown = " ".join(bench(*words, "--format", format, *OWN).stdout.split())
        assert "7 of the scored rows repeat" in shown, words


def test_a_stock_phrase_is_no_overlap(real):
    assert cb.run("majority", workspace=real).record.caveats == []  # "No." is in train and in dev


def test_rows_that_fit_saw_as_validation_are_marked(sample):
    seen = cb.run("majority", "validation", settings={"validation": 0.1}, workspace=sample)
    assert "saw the gold" in seen.record.caveats[0]
    assert cb.run("majority", "validation", workspace=sample).record.caveats == []


def write_extra(rows, header=("question", "answer", "evasion")):
    with Path("more.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return "more.csv"


def trained_extra_rows(run, workspace):
    ids = workspace.store.fits.read(run.record.fits[0]["key"])["rows"]["train"]
    return [int(key.removeprefix("extra:")) - 2 for key in ids if key.startswith("extra:")]


def test_rewordings_of_held_out_rows_stay_out_of_the_fit(sample):
    train, labels = sample.split("train"), sample.benchmark.task("evasion").labels
    rows = [
        (
            question,
            "Well, " + " ".join(w for n, w in enumerate(answer.split()) if n % 5 < 4),
            labels[n],
        )
        for (question, answer, _), n in zip(train.examples, train.labels("evasion"), strict=True)
    ]
    run = cb.run("tfidf", "validation", train_extra=write_extra(rows), workspace=sample)
    kept = trained_extra_rows(run, sample)
    assert not set(kept) & set(map(int, run.items.ids))
    assert len(kept) > 0.9 * (len(train) - len(run.items.ids))
    assert run.scores["clarity"].macro_f1 < 0.6


def test_a_source_id_settles_where_a_row_stems_from(sample):
    held = cb.run("majority", "validation", workspace=sample).items.ids[0]
    question, answer, _ = sample.split("train").examples[int(held)]
    learned = "0" if held != "0" else "50"
    rows = [
        ("Eh?", "Nothing alike.", "General", f"{held}.0"),
        (question, f"Oh, {answer}", "General", learned),
    ]
    file = write_extra(rows, ("question", "answer", "evasion", "Source ID"))
    run = cb.run("majority", "validation", train_extra=file, workspace=sample)
    assert trained_extra_rows(run, sample) == [1]
    file = write_extra(
        [("Eh?", "Hm.", "General", "x")], ("question", "answer", "evasion", "source_id")
    )
    with pytest.raises(cb.BenchError, match=r"Line 2 .* no such id"):
        cb.run("majority", train_extra=file, workspace=sample)


def test_rewordings_of_dev_are_counted(sample):
    rows = [(q, f"Well, {answer}", "General") for q, answer, _ in sample.split("dev").examples[:3]]
    assert cb.run("majority", train_extra=write_extra(rows), workspace=sample).record.overlap >= 3


REMOTE = (
    plugin("remote").replace('__name__ + ":Mine"', '__name__ + ":Mine", {"default": Own()}')
    + """
class Own(cb.Settings):
    endpoint: cb.Local[str] = ""
    timeout: cb.Operational[int] = 5
    table: str = ""
"""
)


def test_nothing_private_is_published(bench, tiny, install, tmp_path):
    install("remote", REMOTE)
    shutil.copytree(tiny["encoder"], "secret-folder")
    changes = {"endpoint": "http://secret-host/secret-key/v1", "table": "secret-folder/config.json"}
    runs = [
        bench.json("run", "--system", system, *sets(settings), *SAMPLE)["run"]
        for system, settings in [
            ("remote", changes),
            ("first-chunk", tiny | {"encoder": "secret-folder", "epochs": 1}),
        ]
    ]
    runs.append(bench.json("ensemble", *runs, *SAMPLE)["run"])
    bench("publish", *runs, *SAMPLE)
    paths = list(Path("leaderboards").rglob("*"))
    published = " ".join([*map(str, paths), *(p.read_text() for p in paths if p.is_file())])
    assert published.count("run.json") == 3
    assert "secret" not in published
    assert str(tmp_path) not in published
    bench("runs", "--delete", runs[0], *SAMPLE)
    bench("publish", runs[2], "--to", "later", *SAMPLE)
    assert "secret" not in next(Path("later").rglob("run.json")).read_text()


def test_an_endpoint_is_in_no_name_and_a_time_out_in_no_key(sample, install):
    install("remote", REMOTE)
    first, slower, elsewhere = (
        cb.run("remote", settings=changes, workspace=sample)
        for changes in ({"endpoint": "a"}, {"endpoint": "a", "timeout": 9}, {"endpoint": "b"})
    )
    assert first.name == elsewhere.name == "remote@default"
    assert first.id == slower.id != elsewhere.id
    assert cb.load(first).settings.endpoint == "a"
