"""Ensembles of stored runs, and of several encoders in one run."""

import csv
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarity_bench as cb
from clarity_bench.runs.blending import join
from clarity_bench.store.record import Blend
from helpers import probabilities

SAMPLE = "--benchmark", "sample"


@pytest.fixture
def pair(sample):
    return cb.run("tfidf", workspace=sample), cb.run("majority", workspace=sample)


def voted(*members, weights=None):
    blend = Blend(method="vote", weights=weights or [1] * len(members), members=[], names=[])
    return join([cb.Prediction(np.array(each)) for each in members], 3, blend).labels.tolist()


def test_a_vote_counts_weights_and_gives_a_tie_to_the_earliest_member():
    assert voted([2, 0, -1, -1], [1, 1, 2, -1], [0, 1, 1, -1]) == [2, 1, 2, -1]
    assert voted([2], [1], [1], weights=[3, 1, 1]) == [2]
    assert voted([2], [1], [1], weights=[0.3, 0.1, 0.2]) == [2]


@given(st.lists(st.integers(-1, 2), min_size=1, max_size=9))
def test_a_vote_is_the_first_of_the_most_frequent_valid_labels(labels):
    valid = [label for label in labels if label >= 0]
    assert voted(*([label] for label in labels)) == [max(valid, key=valid.count, default=-1)]


def test_the_weighted_mean_is_stored_ranked_and_compared(bench, sample, pair):
    words = "ensemble", "tfidf", "majority", "--weights", "3,1", "--name", "both", *SAMPLE
    assert [bench.json(*words)["cached"] for _ in range(2)] == [False, True]
    both = cb.find_run("both", workspace=sample)
    for task in ("clarity", "evasion"):
        mean = 0.75 * probabilities(pair[0], task) + 0.25 * probabilities(pair[1], task)
        assert probabilities(both, task) == pytest.approx(mean)
        assert both.items.predictions[task].labels.tolist() == mean.argmax(1).tolist()
    row = next(row for row in cb.leaderboard(workspace=sample).rows if row.name == "both")
    assert row.kind == "ensemble"
    assert row.method == "mean of tfidf@default=0.75, majority@default=0.25"
    assert len(bench.json("compare", "both", "tfidf", *SAMPLE)["pairs"]) == 2
    for format in ("terminal", "html", "latex", "markdown", "csv"):
        for words in (["compare"], ["compare", "both", "tfidf"]):
            assert "both" in bench(*words, "--format", format, *SAMPLE).stdout
    assert "both" in bench("analyze", "both", "--format", "html", *SAMPLE).stdout
    bench("publish", "both", *SAMPLE)
    assert "both" in bench("runs").stdout


def test_an_ensemble_is_exported_without_a_fit(bench, sample, pair):
    both = cb.ensemble(*pair, workspace=sample)
    fits = sample.store.fits.stored()
    bench("export", both.name, "--task", "evasion", "-o", "both.zip", *SAMPLE)
    assert sample.store.fits.stored() == fits
    members = [cb.run(name, "test", workspace=sample) for name in ("tfidf", "majority")]
    expected = sum(probabilities(each, "evasion") for each in members).argmax(1)
    labels = both.record.labels["evasion"]
    assert ZipFile("both.zip").read("prediction").decode().splitlines() == [
        labels[index] for index in expected
    ]


def test_an_ensemble_labels_new_text_and_survives_saving(bench, sample, pair):
    both = cb.ensemble(*pair, name="both", weights=[1, 2], workspace=sample)
    bench("save", "both", "saved", *SAMPLE)
    cb.delete("both", "tfidf", "majority", workspace=sample)
    found = cb.load("saved").predict(sample.split("dev").examples)["clarity"]
    assert found.probabilities == pytest.approx(probabilities(both))
    Path("in.csv").write_text("question,answer\nWhy?,No comment.\n")
    (row,) = csv.DictReader(bench("predict", "saved", "in.csv").stdout.splitlines())
    assert row["predicted_clarity"] in both.record.labels["clarity"]


def test_files_without_probabilities_vote_on_the_tasks_that_all_have(bench, sample, pair):
    Path("theirs.txt").write_text("Clear Reply\n" * len(pair[0].items.ids))
    cb.score("theirs.txt", name="theirs", workspace=sample)
    run = cb.ensemble("tfidf", "majority", "theirs", workspace=sample)
    votes = zip(*(each.labels("clarity") for each in pair), strict=True)
    assert list(run.scores) == ["clarity"]
    assert run.labels("clarity") == [b if b == "Clear Reply" else a for a, b in votes]
    words = "ensemble", "tfidf", "theirs", "--method", "mean", *SAMPLE
    assert "no probabilities" in bench.refusal(*words)


def test_held_out_rows_must_be_the_same(bench, sample):
    first, second = (cb.run(name, "validation", workspace=sample) for name in ("tfidf", "majority"))
    assert cb.ensemble(first, second, split="validation").items.ids == first.items.ids
    other = cb.run("tfidf", "validation", settings={"split_seed": 1}, workspace=sample)
    with pytest.raises(cb.BenchError, match="different items"):
        cb.ensemble(first, other, split="validation")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["tfidf"], "Name 2 to"),
        (["tfidf", "majority", "--weights", "1"], "2 weights"),
        (["tfidf", "majority", "--weights", "1,nan"], "2 weights"),
        (["tfidf", "majority", "--weights", "1,-1"], "2 weights"),
        (["tfidf", "majority", "--weights", "1,x"], "not a valid float"),
        (["tfidf", "majority", "--name", "tfidf"], "already names"),
        (["tfidf", "majority", "--split", "cv"], "bench run --system majority"),
        (["tfidf", "majority", "--method", "man"], "mean"),
        (["tfidf", "majority", "--split", "cv"], "Train first, with: bench run --system tfidf"),
    ],
)
def test_refusals(bench, pair, words, cause):
    assert cause in bench.refusal("ensemble", *words, *SAMPLE)


def test_a_name_means_the_latest_weights_and_holds_no_fits(sample, pair):
    cb.ensemble(*pair, name="mix", split="test", weights=[2, 1], workspace=sample)
    cb.ensemble(*pair, name="mix", weights=[2, 1], workspace=sample)
    latest = cb.ensemble(*pair, name="mix", weights=[3, 1], workspace=sample)
    assert cb.find_run("mix", "test", workspace=sample).id == latest.id
    assert cb.prune("tfidf", workspace=sample) > 0


def test_a_deleted_member_is_named(bench, sample, pair):
    both = cb.ensemble(*pair, workspace=sample)
    assert "lost a member" in bench("runs", "--delete", "majority", *SAMPLE).stderr
    words = "export", both.id, "--task", "clarity", "-o", "a.zip"
    assert "majority@default, which is gone" in bench.refusal(*words)


def test_more_encoders_share_their_fits_with_single_runs(encoders, tiny, sample):
    def run(**changes):
        return cb.run("first-chunk", profile="quick", settings=tiny | changes, workspace=sample)

    both = run(more_encoders=encoders("bert"))
    fits = sample.store.fits.stored()
    alone = run(more_encoders="none"), run(encoder=encoders("bert"))
    assert (len(fits), sample.store.fits.stored()) == (2, fits)
    assert probabilities(both) == pytest.approx(sum(map(probabilities, alone)) / 2)
    found = cb.load(both).predict(sample.split("dev").examples)["clarity"]
    assert found.probabilities == pytest.approx(probabilities(both), abs=1e-6)
    cb.export(both, "clarity", "both.zip")


def test_a_stack_takes_the_weights_with_the_least_held_out_log_loss(bench, sample, pair):
    held = cb.run_all(["tfidf", "majority"], "cv", workspace=sample)
    words = "ensemble", "tfidf", "majority", "--method", "stack", *SAMPLE
    run = cb.find_run(bench.json(*words)["run"])
    share = run.record.blend.weights[0]

    def log_loss(share):
        total = 0
        for task, gold in held[0].items.gold.items():
            mean = share * probabilities(held[0], task) + (1 - share) * probabilities(held[1], task)
            total -= np.log(mean[np.arange(len(gold)), gold[:, 0]]).mean()
        return total

    assert log_loss(share) <= min(map(log_loss, np.linspace(0, 1, 101))) + 1e-4
    mean = share * probabilities(pair[0]) + (1 - share) * probabilities(pair[1])
    assert probabilities(run) == pytest.approx(mean)
    assert (run.record.blend.fitted_on, run.record.caveats) == ("cv", [])
    assert bench.json(*words, "--split", "cv")["caveats"]
    assert cb.export(run, "clarity", "a.zip").record.blend.weights == run.record.blend.weights


def test_a_stack_finds_the_validation_rows_in_its_members_fits(tiny, sample):
    options = {"profile": "quick", "settings": tiny, "workspace": sample}
    members = cb.run_all(["first-chunk", "chunk-maxpool"], **options)
    fits = sample.store.fits.stored()
    run = cb.ensemble(*members, method="stack", workspace=sample)
    assert (run.record.blend.fitted_on, sample.store.fits.stored()) == ("validation", fits)
    assert cb.run("first-chunk", "validation", **options).cached


@pytest.mark.parametrize(
    ("split", "changes", "cause"),
    [
        ("validation", {"split_seed": 1}, "different items"),
        ("cv", {"folds": 5, "split_seed": 1}, "other rows in their folds"),
        ("dev", {}, "Train first, with: bench run --system tfidf .* --split validation"),
    ],
)
def test_a_stack_needs_the_same_held_out_rows(sample, split, changes, cause):
    first = cb.run("majority", split, workspace=sample)
    second = cb.run("tfidf", split, settings=changes, workspace=sample)
    with pytest.raises(cb.BenchError, match=cause):
        cb.ensemble(first, second, method="stack", workspace=sample)


def test_weights_may_be_an_array(sample, pair):
    run = cb.ensemble(*pair, weights=np.array([3.0, 1.0]), workspace=sample)
    assert run.record.blend.weights == [0.75, 0.25]
