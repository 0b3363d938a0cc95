import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import clarity_bench as cb
from clarity_bench.report.lengths import measure
from clarity_bench.report.published import published_boards
from clarity_bench.scoring import diagnostics
from helpers import edit_rows

GOLD = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 2], [0, 1, 2], [2, 2, 2]])
SCORE = cb.Score("abc", np.array([0, 1, 0, 2, -1]), GOLD, np.arange(5))
SURE = np.array([0.95, 0.55, 0.91, 0.52, np.nan])


def columns(records):
    return [list(column) for column in zip(*(record.values() for record in records), strict=True)]


def test_accuracy_and_confidence_by_class():
    _, items, accuracy, confidence, when_wrong = columns(diagnostics.by_class(SCORE, SURE))
    assert (items, accuracy, when_wrong) == ([3, 1, 1], [1, 0, 0], [None, 0.91, None])
    assert confidence[0] == pytest.approx((0.95 + 0.55 + 0.52) / 3)
    assert diagnostics.confusion(SCORE) == [[1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]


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
    humans = [f"{each['annotator']:.3f}" for each in evasion["against_other_annotators"][:3]]
    assert humans == [str(each) for board in published_boards() for each in board.annotators]
    assert evasion["against_other_annotators"][-1]["system"] < evasion["macro_f1"]
    assert evasion["calibration_error"] is None
    assert "unofficial_any_annotator" in scores["clarity"]
    assert "<article" not in bench("analyze", "theirs", "--format", "html").stdout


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
