from pathlib import Path

import pytest

import clarity_bench as cb
from clarity_bench.scoring.significance import holm
from helpers import edit_rows

SAMPLE = "--benchmark", "sample"


def test_two_runs_get_a_test_their_flips_classes_and_settings(bench, sample):
    a, b = (
        cb.run("tfidf", workspace=sample),
        cb.run("tfidf", settings={"c": 0.01}, workspace=sample),
    )
    words = "compare", "tfidf", b.id[:6], "--task", "evasion", *SAMPLE
    result = bench.json(*words)
    (pair,) = result["pairs"]
    x, y = a.scores["evasion"], b.scores["evasion"]
    assert (pair["a"], pair["b"], pair["difference"]) == (a.name, b.name, x.macro_f1 - y.macro_f1)
    assert len(pair["only_a_right"]) - len(pair["only_b_right"]) == x.right.sum() - y.right.sum()
    assert all(x.right[int(item)] and not y.right[int(item)] for item in pair["only_a_right"])
    assert sum(pair["class_differences"].values()) / 9 == pytest.approx(pair["difference"])
    assert result["settings"] == {"c": ["1.0", "0.01"]}
    assert "single seeds" in bench(*words).stdout


def test_several_pairs_are_corrected(bench, sample):
    cb.run_all(["majority", "tfidf"], workspace=sample)
    words = "compare", "majority", "tfidf", "tfidf", "--task", "clarity", *SAMPLE
    pairs = bench.json(*words)["pairs"]
    assert [pair["p_value"] for pair in pairs] == holm([pair["p_uncorrected"] for pair in pairs])
    assert pairs[0]["p_value"] > pairs[0]["p_uncorrected"]
    assert pairs[2]["p_value"] == 1
    assert "Holm" in bench(*words).stdout


def test_runs_that_cannot_be_compared_are_refused_with_the_reason(own):
    def run(*arguments, **options):
        return cb.run("majority", *arguments, workspace=cb.Workspace("own"), **options)

    dev = run()
    cases = {
        "Name 2": [dev],
        "different splits": [dev, run("validation")],
        "a limited run": [dev, run(limit=30)],
        "without gold": [run("test"), run("test")],
        "share no scored task": [run(settings={"tasks": task}) for task in ("clarity", "evasion")],
        "on sample dev, not on own dev": [
            dev,
            cb.run("majority", workspace=cb.Workspace("sample")),
        ],
    }
    edit_rows(own / "dev.jsonl", lambda rows: rows[0].update(question="Another?"))
    cases["different items or gold"] = [dev, run()]
    for message, runs in cases.items():
        with pytest.raises(cb.BenchError, match=message):
            cb.compare(*runs)


def test_the_boards_need_no_data_and_invent_no_official_rank(bench):
    rows = bench.json("compare", "--split", "test", "--task", "clarity")["rows"]
    official = {row["name"]: row["official_rank"] for row in rows}
    assert (official["SG-UniBuc-NLP"], official["PFW"], official["B&B"]) == (11, 18, None)
    assert all(row["source"] for row in rows)
    assert "partial" in bench("compare", "--split", "test").stdout
    dev = bench.json("compare")["rows"]
    assert not any(row["official_rank"] for row in dev)
    assert [round(r["macro_f1"], 6) for r in dev if r["name"] == "majority@default"] == [
        0.267185,
        0.060415,
    ]
    humans = [(row["task"], row["rank"]) for row in dev if row["kind"] == "annotator"]
    assert humans == [("evasion", None)] * 3


def test_a_committed_run_can_be_tested_against(bench, real, shared):
    bench("score", shared / "predictions" / "teleai_dev_predictions.jsonl", "--name", "theirs")
    pairs = bench.json("compare", "theirs", "majority")["pairs"]
    assert [round(pair["difference"], 5) for pair in pairs] == [0.54457, 0.55696]


def test_one_name_may_hold_a_teams_files_for_each_task_and_split(sample):
    for label, split, count in (("Ambivalent", "dev", 30), ("Dodging", "test", 14)):
        Path("file").write_text(f"{label}\n" * count)
        cb.score("file", split, name="team", workspace=sample)
    assert cb.find_run("team", workspace=sample).record.split == "dev"
    assert cb.export("team", "evasion", "a.zip", workspace=sample).record.split == "test"


def test_files_under_one_name_add_a_task_or_replace_one(sample):
    for label in ("Ambivalent", "Dodging", "Clear Reply"):
        Path("file").write_text(f"{label}\n" * 30)
        cb.score("file", name="team", workspace=sample)
    replaced, run = cb.stored_runs()
    assert (cb.find_run("team", workspace=sample).id, replaced.labels("clarity")[0]) == (
        run.id,
        "Ambivalent",
    )
    assert {row.run for row in cb.leaderboard(workspace=sample).rows} == {run.id}
    assert (run.labels("clarity")[0], run.labels("evasion")[0]) == ("Clear Reply", "Dodging")


def test_a_run_scored_twice_is_not_two_seeds(own):
    cb.run("majority", workspace=cb.Workspace("own"))
    edit_rows(own / "dev.jsonl", lambda rows: rows[0].update(reference1=""))
    cb.run("majority", workspace=cb.Workspace("own"))
    (row,) = cb.leaderboard(task="clarity", workspace=cb.Workspace("own")).rows
    assert (row.seeds, row.sd) == (1, None)


def test_limited_runs_are_compared_but_not_ranked(sample):
    runs = cb.run_all(["majority", "tfidf"], limit=20, workspace=sample)
    found = cb.compare(*runs, task="clarity").data()
    assert ([row["rank"] for row in found["rows"]], len(found["pairs"])) == ([None, None], 1)
    with pytest.raises(cb.BenchError, match="different items"):
        cb.compare(runs[0], cb.run("tfidf", limit=21, workspace=sample))
