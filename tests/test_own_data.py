"""Users' own benchmarks, and their extra training rows."""

import csv
import json
from pathlib import Path

import pytest

import clarity_bench as cb
from helpers import plugin, sets

DECLARATION = """
[benchmarks.mine]
columns = { question = "q", answer = "a", id = "key" }
tasks."tone.v2" = { labels = ["warm", "cold"], aliases = { "1" = "warm", "0" = "cold" } }
splits.train = { file = ["a.csv", "b.tsv"], gold."tone.v2" = ["x"] }
splits.dev = { file = "dev.csv", gold."tone.v2" = ["r1", "r2", "r3", "r4"] }
"""


@pytest.mark.parametrize("system", ["tfidf", "chunk-maxpool"])
def test_a_benchmark_with_its_own_task_shards_and_gaps(bench, tiny, system):
    Path("benchmarks.toml").write_text(DECLARATION)
    Path("a.csv").write_text("key,q,a,x\n" + "".join(f"a{n},Why?,Yes {n},1\n" for n in range(6)))
    Path("b.tsv").write_text(
        "key\tq\ta\tx\n" + "".join(f"b{n}\tWhy?\tNo {n}\t0\n" for n in range(6))
    )
    Path("dev.csv").write_text(
        "key,q,a,r1,r2,r3,r4\nx,Who?,Yes,warm,,N/A,Warm\ny,Who?,No,-,cold,warm\n"
    )
    where = "--benchmark", "mine"
    run = bench.json("run", "--system", system, *where, *sets(tiny if system != "tfidf" else {}))
    assert cb.Workspace("mine").split("dev").gold["tone.v2"].tolist() == [
        [0, -1, -1, 0],
        [-1, 1, 0, -1],
    ]
    assert "tone.v2" in bench("analyze", run["run"], *where).stdout
    Path("theirs.csv").write_text("key,guess\ny,cold\nx,warm\n")
    assert bench.json("score", "theirs.csv", *where)["scores"]["tone.v2"]["accuracy"] == 1
    assert "tone.v2" in bench.json("predict", run["run"], "--question", "Why?", "--answer", "No")


def extra(*examples):
    with Path("more.csv").open("w", newline="") as file:
        rows = [[question, answer, "Dodging"] for question, answer, *_ in examples]
        csv.writer(file).writerows([["Question", "Answer", "Evasion"], *rows])
    return "more.csv"


SPY = """def fit(self, *parts):
        import json
        seen = [[[e.answer for e in p.examples], p.labels("clarity").tolist()] for p in parts]
        json.dump(seen, open("seen.json", "w"))
        super().fit(*parts)"""


def test_extra_rows_reach_only_the_training_part(sample, install):
    install("spy", plugin("spy", SPY))

    def seen(**options):
        run = cb.run("spy", settings={"validation": 0.2}, workspace=sample, **options)
        return run, *json.loads(Path("seen.json").read_text())

    _, (train, _), validation = seen()
    file = extra(
        ("New?", "Lovely weather."), ("New?", train[0]), ("New?", validation[0][0].upper())
    )
    run, (more, labels), same = seen(train_extra=file)
    assert (more, labels[-2:], same) == ([*train, "Lovely weather.", train[0]], [1, 1], validation)
    assert run.name == "spy@default+validation=0.2+extra=more.csv"
    assert (
        seen(train_extra=extra(("Other?", "Hm.")))[0].record.fits[0]["train_rows"] == len(train) + 1
    )
    Path(file).unlink()
    assert cb.export(run, "clarity", "a.zip").record.fits == run.record.fits


@pytest.mark.parametrize("split", ["dev", "test", "cv"])
def test_a_row_that_repeats_an_evaluated_item_is_refused(bench, sample, split):
    question, answer, _ = sample.split("train" if split == "cv" else split).examples[3]
    file = extra(("New?", "Hm."), (question.upper(), f" {answer} "))
    words = "run", "--system", "majority", "--benchmark", "sample", "--train-extra", file
    assert f"Line 3 of the extra rows repeats item 3 of {split}" in bench.refusal(
        *words, "--split", split
    )
    assert sample.store.fits.stored() == []


def test_a_new_question_on_an_evaluated_answer_is_refused(sample):
    answer = max((each.answer for each in sample.split("dev").examples), key=len)
    with pytest.raises(cb.BenchError, match="repeats item"):
        cb.run("majority", train_extra=extra(("New?", answer)), workspace=sample)


def test_a_plain_name_never_means_a_run_with_extra_rows(sample):
    cb.run("majority", train_extra=extra(("New?", "Hm.")), workspace=sample)
    with pytest.raises(cb.BenchError, match="no full run without overrides"):
        cb.find_run("majority", workspace=sample)


def test_extra_labels_must_agree_with_the_taxonomy(sample):
    Path("more.csv").write_text("question,answer,clarity,evasion\nWhy?,Hm.,Clear Reply,Dodging\n")
    with pytest.raises(cb.BenchError, match=r"^more\.csv, line 2: its evasion label"):
        cb.run("majority", train_extra="more.csv", workspace=sample)


def test_the_data_folder_never_stands_in_for_another_hub_benchmark(own, monkeypatch):
    declaration = Path("benchmarks.toml")
    declaration.write_text(declaration.read_text().replace('folder = "own"', 'hub = "me/mine"'))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert len(cb.Workspace("own", data_dir=own.parent).split("dev")) == 30
    with pytest.raises(cb.BenchError, match="Can't get me/mine from the hub"):
        cb.Workspace("own", data_dir=own).split("dev")


def test_extra_rows_with_one_tasks_labels_name_the_setting(sample):
    Path("more.csv").write_text("[DRAFT] May\nquestion,answer,clarity\nWhy?,Hm.,Ambivalent\n")
    with pytest.raises(cb.BenchError, match="--set tasks=clarity"):
        cb.run("majority", train_extra="more.csv", workspace=sample)
    only = {"tasks": "clarity"}
    run = cb.run("majority", settings=only, train_extra="more.csv", workspace=sample)
    assert run.record.fits[0]["train_rows"] == 109


def test_a_set_of_labels_is_explained(sample):
    Path("more.csv").write_text("question,answer,evasion\nWhy?,Hm.,101000\n")
    with pytest.raises(cb.BenchError, match=r"line 2: .*one label for each annotator"):
        cb.run("majority", train_extra="more.csv", workspace=sample)


def test_ids_written_as_floats_and_empty_answers(bench):
    Path("benchmarks.toml").write_text(DECLARATION)
    Path("dev.csv").write_text("key,q,a,r1,r2,r3,r4\n7.0,Who?,Me,warm\n8.0,Why?,,cold\n")
    Path("theirs.csv").write_text("key,guess\n8,warm\n7,warm\n")
    result = bench("score", "theirs.csv", "--benchmark", "mine")
    assert "line 3: the question or the answer is empty" in result.stderr
    assert cb.Workspace("mine").split("dev").ids == ["7", "8"]
