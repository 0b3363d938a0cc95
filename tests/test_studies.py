"""Cross-validation, seeds, suites and searches."""

import json
import shlex
from pathlib import Path
from statistics import fmean, stdev

import pytest

import clarity_bench as cb
from clarity_bench.data.suites import suites
from clarity_bench.runs.trials import narrowed
from helpers import plugin, sets

SAMPLE = "--benchmark", "sample"


def test_cv_reports_each_fold_their_spread_and_the_pooled_score(bench, sample):
    result = bench.json("run", "--system", "tfidf", "--split", "cv", *SAMPLE)
    run, figures = cb.find_run(result["run"]), result["scores"]["clarity"]
    labels, gold = run.items.predictions["clarity"].labels, sample.split("train").gold["clarity"]
    folds = [
        cb.macro_f1(labels[rows], gold[rows])
        for rows in run.items.folds == [[0], [1], [2], [3], [4]]
    ]
    assert (result["items"], figures["macro_f1"]) == (108, cb.macro_f1(labels, gold))
    assert [figures[k] for k in ("folds", "fold_mean", "fold_sd")] == [
        folds,
        fmean(folds),
        stdev(folds),
    ]
    assert "deviation" in bench("run", "--system", "tfidf", "--split", "cv", *SAMPLE).stdout


def test_only_paper_profiles_have_ungrouped_folds_and_they_are_marked(tiny, sample):
    for system in cb.systems():
        assert all(each.grouped == (name != "paper") for name, each in system.profiles.items())
    settings = tiny | {"folds": 2, "epochs": 1}
    paper = cb.run("first-chunk", "cv", profile="paper", settings=settings, workspace=sample)
    assert "share answers" in paper.record.caveats[0]
    cb.run("majority", "cv", workspace=sample)
    boards = cb.leaderboard("cv", task="clarity", workspace=sample).boards
    assert sorted("ungrouped" in board.signature for board in boards) == [False, True]


def test_seeds_are_independent_runs_with_a_mean_and_a_deviation(bench, tiny):
    words = "run", "--system", "first-chunk", "--profile", "quick", *SAMPLE, *sets(tiny)
    single, several = bench.json(*words), bench.json(*words, "--seeds", 3)["seeds"]
    runs = [cb.find_run(key) for key in several["runs"]]
    assert runs[0].id == single["run"]
    assert [run.record.fits[0]["seed"] for run in runs] == [42, 1042, 2042]
    values = [run.scores["evasion"].macro_f1 for run in runs]
    (row,) = bench.json("compare", "--task", "evasion", *SAMPLE)["rows"]
    assert (row["macro_f1"], row["sd"], row["seeds"]) == (fmean(values), stdev(values), 3)
    assert several["scores"]["evasion"]["sd"] == row["sd"] > 0
    assert "3 seeds" in bench("compare", *SAMPLE).stdout
    assert "deviation" in bench(*words, "--seeds", 3).stdout


@pytest.mark.parametrize(
    ("name", "profile", "fits"),
    [
        ("pooling", "quick", 3),
        ("multitask", "quick", 3),
        ("losses", "quick", 3),
        ("folds", "paper", 15),
        ("nli", "quick", 7),
        ("nli", "paper", 8),
    ],
)
def test_every_suite_runs_as_its_dry_run_says(bench, tiny, tiny_nli, sample, name, profile, fits):
    settings = tiny_nli if name == "nli" else tiny | {"epochs": 1}
    words = "suite", name, "--profile", profile, "--limit", 28, *SAMPLE, *sets(settings)
    planned = bench.json(*words, "--dry-run")
    assert sample.store.fits.stored() == []
    assert min(planned["seconds"], planned["bytes"]) > 0
    rows = bench.json(*words)["rows"]
    assert sorted(job["key"] for job in planned["jobs"]) == sample.store.fits.stored()
    assert len(planned["jobs"]) == fits
    assert all(run["scores"] for row in rows for run in row["runs"].values())
    assert all(row["runs"] and not row["published"] for row in rows)  # those are CLARITY's
    assert bench.json(*words, "--dry-run")["seconds"] == 0
    again = bench(*words)
    assert "fit 1" not in again.stderr
    assert rows[0]["row"] in again.stdout


def test_the_built_in_suites_are_the_papers_tables():
    assert list(suites()) == ["pooling", "multitask", "folds", "losses", "nli", "taxonomy"]
    rows = suites()["nli"].rows
    dev = [row.published["dev"]["clarity"].macro_f1 for row in rows]
    assert dev == [0.45, 0.53, 0.50, 0.51, 0.55, 0.59, 0.60]
    for figure in (tasks["clarity"] for row in rows for tasks in row.published.values()):
        assert fmean(figure.classes.values() or [figure.macro_f1]) == pytest.approx(
            figure.macro_f1, abs=0.011
        )


MINE = """
[suites.mine]
benchmark = "sample"
rows = [
    { name = "Breaks", system = "flaky" },
    { name = "Misspelt", system = "tfdif" },
    { name = "Words", system = "tfidf", set.c = 2, published.test.clarity.macro_f1 = 0.12 },
]
"""


def test_a_users_suite_outlives_a_failed_row_and_resumes(bench, install):
    install("flaky", plugin("flaky", "def fit(self, *parts): open('ready'); super().fit(*parts)"))
    Path("benchmarks.toml").write_text(MINE)
    result = bench.invoke("suite", "mine", *SAMPLE, "--format", "json")
    breaks, misspelt, words = json.loads(result.stdout)["rows"]
    assert result.exit_code == 1
    assert "FileNotFoundError" in breaks["error"]
    assert "Did you mean 'tfidf'" in misspelt["error"]
    assert words["name"] == "tfidf@default+c=2.0"
    Path("ready").touch()
    Path("benchmarks.toml").write_text(MINE.replace("tfdif", "majority"))
    result = bench("suite", "mine", *SAMPLE)
    assert "c=2.0: fit" not in result.stderr
    assert all(part in result.stdout for part in ("ours, dev", "published, test", "0.12"))


def test_a_search_is_seeded_resumes_and_prints_its_winner(bench, own, tmp_path):
    (own / "dev.jsonl").rename("dev.jsonl")  # it must not be needed
    words = "tune", "--system", "tfidf", "--benchmark", "own", "--trials"
    bench(*words, 3)
    resumed = bench(*words, 6, "--format", "json")
    assert resumed.stderr.index(": fit 1") > resumed.stderr.index("Trial 3")  # two were stored
    found = json.loads(resumed.stdout)
    assert [trial["phase"] for trial in found["trials"]] == ["broad"] * 4 + ["narrow"] * 2
    assert found["trials"] == bench.json(*words, 6, "--runs-dir", tmp_path / "b")["trials"]
    assert found["trials"][0] != bench.json(*words, 1, "--seed", 1)["trials"][0]
    assert found["best"]["score"] == max(trial["score"] for trial in found["trials"])
    assert len(list((tmp_path / "b" / "fits").iterdir())) == 1
    Path("dev.jsonl").rename(own / "dev.jsonl")
    winner = cb.find_run(bench.json(*shlex.split(found["command"])[1:])["run"])
    assert found["best"]["settings"].items() <= winner.record.settings.items()


@pytest.mark.parametrize("strategy", ["two-phase", "tpe"])
def test_a_short_search_of_the_hierarchical_system(tiny_nli, sample, strategy):
    options = {"profile": "paper", "settings": tiny_nli, "limit": 40, "workspace": sample}
    report = cb.tune("nli-hierarchical", trials=3, strategy=strategy, **options)
    assert len({trial.run for trial in report.trials}) == 3
    assert {trial.record.settings["epochs"] for trial in report.trials} == {1}
    assert report.command in str(report).splitlines()


def test_the_second_phase_stays_near_the_best_and_within_the_range():
    space = {"a": cb.Range(1e-5, 1.0, log=True), "b": cb.Range(0.0, 1.0), "c": cb.Range(1, 11)}
    near = narrowed(space | {"d": [None, 1]}, {"a": 1e-3, "b": 0.9, "c": 2, "d": None})
    assert (near["a"].low, near["a"].high) == pytest.approx((1e-4, 1e-2))
    assert (near["b"].low, near["b"].high) == pytest.approx((0.7, 1))
    assert (near["c"], near["d"]) == (cb.Range(1, 4), [None])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tune", "--system", "tfidf", "--split", "dev"], "training data only"),
        (["tune", "--system", "majority"], "System(search=...)"),
        (["suite", "poling"], "Did you mean 'pooling'"),
        (["suite", "pooling", "--set", "epoch=1"], "Did you mean 'epochs'"),
    ],
)
def test_bad_requests(bench, words, message):
    assert message in bench.refusal(*words, *SAMPLE)


def test_a_suite_does_not_pass_over_broken_gold(bench, own):
    declaration = Path("benchmarks.toml")
    suite = "[suites.s]\nsplits = ['dev', 'test']\nrows = [{ name = 'A', system = 'majority' }]"
    declaration.write_text(f"{declaration.read_text()}\ngold_files.clarity = 'gold.txt'\n{suite}")
    assert "Leaving out test" in bench("suite", "s", "--benchmark", "own").stderr
    (own / "gold.txt").write_text("Ambivalent\n")
    assert "1 lines for 14 rows" in bench.refusal("suite", "s", "--benchmark", "own")


def test_a_suite_takes_seeds_and_settings_for_one_system(bench, tiny):
    words = "suite", "pooling", "--split", "dev", "--limit", 20, "--seeds", 2, *SAMPLE, *sets(tiny)
    words += "--profile", "quick", "--set", "first-chunk.dropout=0.3"
    assert len(bench.json(*words, "--dry-run")["jobs"]) == 6
    rows = bench.json(*words)["rows"]
    assert ["dropout" in row["name"] for row in rows] == ["first" in row["name"] for row in rows]
    values = [each["scores"]["evasion"]["macro_f1"] for each in rows[0]["runs"]["dev"]["seeds"]]
    assert f"{fmean(values):.3f} ± {stdev(values):.3f}" in bench(*words).stdout
