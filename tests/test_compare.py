import csv
import shutil
from pathlib import Path

import pytest

import clarity_bench as cb
from clarity_bench.report.published import published_boards, source_links
from clarity_bench.scoring.significance import holm
from helpers import ROOT, edit_rows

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
    assert official == {row["name"]: row["rank"] for row in rows}
    ranks = list(filter(None, official.values()))
    assert ranks == sorted(ranks)
    assert (official["SG-UniBuc-NLP"], official["PFW"], official["B&B"]) == (11, 18, None)
    assert all(row["source"] for row in rows)
    assert "partial" in bench("compare", "--split", "test").stdout
    dev = bench.json("compare", "--split", "dev")["rows"]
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


def test_your_run_on_another_split_does_not_hide_the_committed_one(sample):
    elsewhere = cb.Workspace("sample", runs_dir="elsewhere")
    committed = cb.run_all(["majority", "tfidf"], workspace=elsewhere)
    cb.publish(*committed, workspace=elsewhere)
    own = cb.run("majority", "validation", workspace=sample)
    found = cb.compare("majority", "tfidf", workspace=sample).runs
    assert [run.id for run in found] == [run.id for run in committed]
    assert cb.analyze("majority", split="dev", workspace=sample).run.id == committed[0].id
    assert cb.analyze("majority", workspace=sample).run.id == own.id
    with pytest.raises(cb.BenchError, match="different splits"):
        cb.compare(own.id, "tfidf", workspace=sample)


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


def test_a_plain_compare_shows_dev_and_the_official_ranking_with_one_rank(bench):
    lines = bench("compare").stdout.splitlines()
    assert {"Clarity on the dev set", "Evasion: the official test ranking"} <= set(lines)
    rows = [line.split()[:3] for line in lines if "SG-UniBuc-NLP" in line]
    assert rows == [["11", "SG-UniBuc-NLP", "0.80"], ["11", "SG-UniBuc-NLP", "0.51"]]


def test_ablations_are_shown_and_ranked_only_on_request(bench, sample):
    def table(*words):
        return bench("compare", "--task", "clarity", "--format", "markdown", *SAMPLE, *words).stdout

    cb.run("tfidf", settings={"c": 0.01}, workspace=sample)
    assert "c=0.01" in table()  # nothing is there to fold it under
    cb.run("tfidf", workspace=sample)
    assert ("c=0.01" in table(), "--ablations" in table()) == (False, True)
    assert "c=0.01" in table("--ablations")
    rows = cb.leaderboard(task="clarity", workspace=sample).rows
    assert {(row.rank, row.ablation_of) for row in rows} == {(1, None), (None, "tfidf@default")}


def test_your_variant_of_a_committed_system_is_never_hidden(sample):
    cb.publish(cb.run("tfidf", workspace=sample), workspace=sample)
    other = cb.Workspace("sample", runs_dir="other")
    cb.run("tfidf", settings={"c": 0.01}, workspace=other)
    (board,) = cb.leaderboard(task="clarity", workspace=other).boards
    assert {row.origin for row in board.shown} == {"yours", "committed"}


def test_committed_test_predictions_join_the_official_board_given_the_gold(real, shared):
    run = cb.run("majority", "test", workspace=real)
    cb.publish(run, workspace=real)
    shutil.copytree(shared / "qevasion", "data", copy_function=shutil.copyfile)
    Path("data").chmod(0o700)

    def board():
        workspace = cb.Workspace(data_dir="data", runs_dir="empty")
        return cb.leaderboard("test", task="clarity", workspace=workspace).boards

    (before,) = board()
    assert not any(row.run for row in before.rows)
    assert any(note.startswith("Predicted") and run.name in note for note in before.notes)
    Path("data/task1_eval_labels.txt").write_text("Ambivalent\n" * 237)
    (after,) = board()
    (ours,) = (row for row in after.rows if row.name == run.name)
    assert (ours.macro_f1, ours.committed, ours.rank, after.is_official) == (1, True, None, True)


def test_each_published_row_links_to_its_source():
    assert all(source_links(row.source) for board in published_boards() for row in board.rows)
    assert source_links("arXiv:2603.14027; ACL Anthology 2026.semeval-1.206") == {
        "arXiv": "https://arxiv.org/abs/2603.14027",
        "ACL Anthology": "https://aclanthology.org/2026.semeval-1.206/",
    }


def test_the_published_rows_are_those_that_were_collected(shared):
    keys = "team", "split", "task", "macro_f1", "official_rank", "source"
    collected = csv.DictReader((shared / "published.csv").read_text().splitlines())
    assert {tuple(row[key] for key in keys) for row in collected} <= {
        (row.name, board.split, board.task, str(row.macro_f1), rank, row.source)
        for board in published_boards()
        for row in board.rows
        for rank in [str(row.official_rank or "")]
    }


def test_no_report_quotes_a_spread_that_it_has_not_measured(bench, sample):
    runs = cb.run_all(["majority", "tfidf"], workspace=sample)
    pages = [str(cb.compare(*runs)), str(cb.leaderboard(workspace=sample))]
    pages.append((ROOT / "leaderboards" / "suites.md").read_text())
    assert not any("by 0.06" in " ".join(page.split()) for page in pages)
