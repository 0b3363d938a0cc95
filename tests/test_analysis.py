from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

import clarity_bench as cb
from clarity_bench.report.lengths import measure
from clarity_bench.report.published import published_boards
from clarity_bench.scoring import diagnostics
from helpers import edit_rows
from pages import describe

GOLD = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 2], [0, 1, 2], [2, 2, 2]])
SCORE = cb.Score("abc", np.array([0, 1, 0, 2, -1]), GOLD, np.arange(5))
SURE = np.array([0.95, 0.55, 0.91, 0.52, np.nan])


def columns(records):
    return [list(column) for column in zip(*(record.values() for record in records), strict=True)]


def test_accuracy_and_confidence_by_class():
    _, items, accuracy, confidence, when_wrong = columns(diagnostics.by_class(SCORE, SURE))
    assert (items, accuracy, when_wrong) == ([1, 2, 2], [1, 0.5, 0.5], [None, 0.91, None])
    assert confidence[1] == pytest.approx((0.55 + 0.91) / 2)
    assert diagnostics.confusion(SCORE) == [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]]


@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1))
def test_the_matrix_has_the_officially_right_items_on_its_diagonal(rows):
    labels = np.array(rows)
    score = cb.Score("abcd", labels[:, 0], labels[:, 1:], np.arange(len(rows)))
    matrix = np.array(diagnostics.confusion(score))
    assert (matrix.trace(), matrix.sum()) == (score.right.sum(), len(rows))


def test_accuracy_by_agreement():
    assert columns(diagnostics.by_agreement(SCORE, GOLD)) == [
        ["1", "2", "3", "all"],
        [2, 2, 1, 5],
        [0.5, 0.5, 1, 0.6],
        [0.5, 0, None, 0.25],
    ]


def test_calibration():
    bins, error = diagnostics.calibration(SCORE, SURE)
    assert [(each["items"], each["accuracy"]) for each in bins] == [(2, 1), (2, 0.5)]
    assert error == pytest.approx((0.465 + 0.43) / 2)


def test_confidence_is_that_of_the_decoded_label():
    sure = diagnostics.confidence(np.array([1, -1]), np.array([[0.6, 0.4], [0.6, 0.4]]))
    np.testing.assert_equal(sure, [0.4, np.nan])


def test_out_of_fold_predictions_are_analyzed(bench, sample):
    run = cb.run("tfidf", "cv", workspace=sample)
    words = "analyze", "tfidf", "--split", "cv", "--benchmark", "sample"
    found = bench.json(*words)["scores"]["evasion"]
    pair = sample.split("train").labels("evasion"), run.items.predictions["evasion"].labels
    assert [row[:-1] for row in found["confusion"]] == confusion_matrix(*pair).tolist()
    assert sum(each["items"] for each in found["by_length"]) == 108
    assert found["agreement"] == found["against_other_annotators"] == []
    assert "calibration" in bench(*words).stdout


def test_labels_without_probabilities_are_analyzed_beside_the_annotators(bench, real, shared):
    bench("score", shared / "predictions" / "teleai_dev_predictions.jsonl", "--name", "theirs")
    scores = bench.json("analyze", "theirs")["scores"]
    evasion = scores["evasion"]
    assert [each["items"] for each in evasion["agreement"]] == [125, 150, 33, 308]
    assert [each["items"] for each in scores["clarity"]["agreement"]] == [224, 82, 2, 308]
    humans = [f"{each['annotator']:.3f}" for each in evasion["against_other_annotators"][:3]]
    assert humans == [str(each) for board in published_boards() for each in board.annotators]
    assert evasion["against_other_annotators"][-1]["system"] < evasion["macro_f1"]
    assert evasion["calibration_error"] is None
    assert "unofficial_any_annotator" in scores["clarity"]
    assert "Calibration" not in bench("analyze", "theirs", "--format", "html").stdout


def test_lengths_are_the_untruncated_tokens_of_the_encoder(tiny, sample):
    example = cb.Example("Why?", "the " * 600, "")
    assert measure([example], tiny["encoder"]).values.tolist() == [604]
    run = cb.run("first-chunk", profile="quick", settings=tiny, workspace=sample)
    assert cb.analyze(run).data()["lengths"]["unit"] == "tokens of roberta"


def test_a_run_is_never_shown_with_other_datas_text(own):
    run = cb.run("majority", workspace=cb.Workspace("own"))
    edit_rows(own / "dev.jsonl", list.reverse)
    with pytest.raises(cb.BenchError, match="other dev data"):
        cb.analyze(run, workspace=cb.Workspace("own"))


def test_agreement_is_that_on_the_tasks_own_labels(own):
    def annotate(rows):
        for row in rows:
            row.update(reference1="Dodging", reference2="General", reference3="Implicit")
        rows[0].update(reference3="Explicit")

    edit_rows(own / "dev.jsonl", annotate)
    workspace = cb.Workspace("own")
    scores = cb.analyze(cb.run("majority", workspace=workspace), workspace=workspace).figures
    assert columns(scores["clarity"]["agreement"])[:2] == [["1", "2", "all"], [29, 1, 30]]
    assert columns(scores["evasion"]["agreement"])[:2] == [["3", "all"], [30, 30]]


def test_scores_by_a_declared_column_and_by_year(bench, own):
    describe(own, lambda n: {"who": "AB"[n % 2], "date": f"May 3, {2001 + n // 20}", "unset": ""})
    run = cb.run("tfidf", workspace=cb.Workspace("own"))
    words = "analyze", "tfidf", "--benchmark", "own", "--by"
    slices = bench.json(*words, "who", "--by", "year")["scores"]["clarity"]["slices"]
    assert columns(slices["year"])[:2] == [["2001", "2002"], [20, 10]]
    score = run.scores["clarity"]
    for start, each in enumerate(slices["who"]):
        assert each["macro_f1"] == cb.macro_f1(score.predicted[start::2], score.gold[start::2])
        assert each["ci95"] == pytest.approx(score.on(slice(start, None, 2)).ci95, abs=0.08)
    assert "clarity: by who" in bench(*words, "who").stdout
    assert "have no unset" in bench.refusal(*words, "unset")
    assert "who" in bench.refusal(*words, "whom").replace("whom", "")


def test_a_benchmark_without_columns_says_how_to_declare_them(sample):
    with pytest.raises(cb.BenchError, match="descriptive"):
        cb.analyze(cb.run("majority", workspace=sample), by="president", workspace=sample)


def test_a_committed_run_names_its_real_source(bench, sample):
    cb.publish(cb.run("majority", workspace=sample), workspace=sample)
    bench("analyze", "majority", "--benchmark", "sample", "--runs-dir", "empty", "-o", "a.html")
    shown = bench("analyze", "majority", "--benchmark", "sample", "--runs-dir", "empty").stdout
    for text in (shown, Path("a.html").read_text()):
        assert ("committed in leaderboards/" in text, "from the store" in text) == (True, False)
