import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import clarity_bench as cb
from clarity_bench.scoring import resampling
from clarity_bench.scoring.metrics import fleiss_kappa


def score(predicted, gold, classes, groups=None):
    groups = np.arange(len(gold)) if groups is None else np.array(groups)
    return cb.Score(list("abcdefghi"[:classes]), np.array(predicted), np.array(gold), groups)


@given(st.integers(2, 9), st.integers(0, 60), st.integers(0, 2**32))
def test_single_label_gold_agrees_with_scikit_learn(classes, extra, seed):
    rng = np.random.default_rng(seed)
    gold = np.concatenate([np.arange(classes), rng.integers(classes, size=extra)])
    predicted = rng.integers(classes, size=len(gold))
    ours = score(predicted, gold[:, None], classes)
    theirs = metrics.precision_recall_fscore_support(gold, predicted, zero_division=0)
    assert ours.macro_f1 == pytest.approx(metrics.f1_score(gold, predicted, average="macro"))
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(gold, predicted))
    np.testing.assert_allclose(np.transpose(list(ours.per_class.values())), theirs)


@given(st.lists(st.tuples(st.integers(-1, 4), st.sets(st.integers(0, 4), min_size=1)), min_size=1))
def test_any_annotator_rule_agrees_with_its_definition(items):
    each = []
    for c in set().union(*(gold for _, gold in items)):
        tp = sum(p == c and c in gold for p, gold in items)
        fp = sum(p == c and c not in gold for p, gold in items)
        fn = sum(c in gold and p not in gold for p, gold in items)
        each.append(2 * tp / (2 * tp + fp + fn) if tp else 0)
    padded = [[*gold, *[-1] * (5 - len(gold))] for _, gold in items]
    assert cb.macro_f1([p for p, _ in items], padded) == pytest.approx(np.mean(each))


def test_absent_classes_do_not_change_macro_f1():
    assert score([0, 4, 8, 8], [[0], [4], [8], [8]], 9).macro_f1 == 1.0


def test_a_resample_keeps_the_classes_of_the_whole_split():
    # Class b is in one answer of 50, so about a third of the resamples lack it and score 0.5.
    assert score([0] * 49 + [1], [[0]] * 49 + [[1]], 2).ci95 == (0.5, 1.0)


def test_the_bootstrap_resamples_whole_answers():
    rng = np.random.default_rng(0)
    predicted, gold = rng.integers(3, size=60), rng.integers(3, size=(60, 1))
    once = score(predicted, gold, 3)
    copies = predicted.repeat(9), gold.repeat(9, axis=0), 3
    assert score(*copies, np.arange(60).repeat(9)).ci95 == pytest.approx(once.ci95)
    assert np.ptp(score(*copies).ci95) == pytest.approx(np.ptp(once.ci95) / 3, rel=0.1)


def test_bundling_many_answers_keeps_the_interval(monkeypatch):
    rng = np.random.default_rng(0)
    arguments = rng.integers(3, size=12000), rng.integers(3, size=(12000, 2)), 3
    bundled = score(*arguments, np.arange(12000) // 2).ci95
    monkeypatch.setattr(resampling, "MOST_UNITS", 6000)
    assert score(*arguments, np.arange(12000) // 2).ci95 == pytest.approx(bundled, abs=0.0007)


def test_fleiss_kappa():
    # Agreement is (1 + 1/3 + 1) / 3 = 7/9, and chance is (25 + 16) / 81.
    gold = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 1]])
    assert fleiss_kappa(gold, 2) == pytest.approx((63 - 41) / (81 - 41))
    assert fleiss_kappa(gold[:, :1], 2) is None


def test_the_majority_baseline_has_the_reference_scores(real):
    scores = cb.run("majority", workspace=real).scores
    assert [round(each.macro_f1, 6) for each in scores.values()] == [0.267185, 0.060415]


def test_clarity_against_any_annotator_is_apart_and_marked(bench, real, shared):
    file = shared / "predictions" / "cse-uoi_stage2_dev_task1.txt"
    clarity = bench.json("score", file)["scores"]["clarity"]
    assert clarity["unofficial_any_annotator"]["macro_f1"] > clarity["macro_f1"]
    assert "any annotator (unofficial)" in bench("score", file).stdout
