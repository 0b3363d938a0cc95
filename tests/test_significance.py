import runpy

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import clarity_bench as cb
from clarity_bench.scoring.significance import holm, paired_tests
from guessing import GUESSING
from helpers import ROOT

SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "false_positives.py"))


def paired(a, b, gold, groups=None, resamples=10_000):
    groups = np.arange(len(gold)) if groups is None else groups
    scores = [
        [cb.Score("abc", seed, gold[:, None], groups) for seed in np.atleast_2d(x)] for x in (a, b)
    ]
    return paired_tests(scores, resamples)[0]


def noisy(rng, gold, errors):
    return np.where(rng.random(len(gold)) < errors, rng.integers(3, size=len(gold)), gold)


def test_ten_fixed_errors_are_significant_and_a_run_ties_with_itself():
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=300)
    a = noisy(rng, gold, 0.6)
    b = a.copy()
    fixed = np.flatnonzero(a != gold)[:10]
    b[fixed] = gold[fixed]
    test = paired(b, a, gold)
    assert test.p_value == pytest.approx(2 / 2**10, abs=0.0015)
    assert 0 < test.ci95[0] < test.difference < test.ci95[1]
    assert paired(a, a, gold)[2:] == (0, (0, 0), 1)


def test_five_percent_of_true_nulls_are_rejected_when_answers_are_shared():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), rng.integers(1, 5, size=120))
    cases = []
    for _ in range(1000):
        gold = rng.choice(3, size=120, p=[0.3, 0.6, 0.1])
        cases.append([noisy(rng, gold, 0.5)[groups], noisy(rng, gold, 0.5)[groups], gold[groups]])
    by_answer = [paired(*case, groups, 999).p_value <= 0.05 for case in cases]
    by_item = [paired(*case, None, 999).p_value <= 0.05 for case in cases[:200]]
    assert np.mean(by_answer) == pytest.approx(0.05, abs=0.015)
    assert np.mean(by_item) > 0.15  # which is why whole answers are resampled


@pytest.mark.parametrize("items", [150, 900])
def test_the_p_value_and_the_interval_agree_with_scipy(items):
    rng = np.random.default_rng(1)
    gold = rng.integers(3, size=items)
    a, b = noisy(rng, gold, 0.45), noisy(rng, gold, 0.5)

    def f1(labels, truth):
        each = [
            2
            * ((labels == c) & (truth == c)).sum(-1)
            / ((labels == c).sum(-1) + (truth == c).sum(-1))
            for c in range(3)
        ]
        return np.mean(each, axis=0)

    def gap(x, y, truth=gold, axis=-1):
        return f1(x, truth) - f1(y, truth)

    options = {"n_resamples": 9999, "vectorized": True, "rng": rng}
    swapped = stats.permutation_test((a, b), gap, permutation_type="samples", **options)
    drawn = stats.bootstrap((a, b, gold), gap, paired=True, method="percentile", **options)
    ours = paired(a, b, gold)
    assert f1(a, gold) == pytest.approx(f1_score(gold, a, average="macro"))
    assert ours.difference == pytest.approx(swapped.statistic)
    assert ours.p_value == pytest.approx(swapped.pvalue, abs=0.025)
    # Chance alone moves an end of the interval by about 1% of its width.
    tolerance = 0.04 * np.ptp(ours.ci95)
    assert ours.ci95 == pytest.approx(tuple(drawn.confidence_interval), abs=tolerance)


def test_five_percent_of_true_nulls_are_rejected_however_few_the_seeds():
    designs = [(1, 2), (1, 3), (3, 3), (5, 5)]
    rates = [SIMULATION["share_found"](400, seeds, luck=0.3, resamples=199) for seeds in designs]
    # Each margin is what chance alone allows: about 2.5 standard errors.
    assert np.mean(rates) == pytest.approx(0.05, abs=0.014)
    assert max(rates) < 0.05 + 0.027


def test_single_seeds_mistake_luck_for_a_difference_and_five_find_a_real_one():
    assert SIMULATION["share_found"](100, (1, 1), luck=0.3, resamples=199) > 0.2
    assert SIMULATION["share_found"](50, (5, 5), luck=0.1, lead=0.5, resamples=199) > 0.8


def test_seeds_that_are_all_alike_add_nothing():
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=200)
    a, b = noisy(rng, gold, 0.4), noisy(rng, gold, 0.5)
    once, repeated = paired(a, b, gold), paired([a] * 3, [b] * 2, gold)
    assert repeated.p_value == pytest.approx(once.p_value, abs=0.002)
    assert repeated.ci95 == pytest.approx(once.ci95, abs=1e-6)
    assert paired([a] * 3, [a] * 3, gold).p_value == 1


def test_where_only_seeds_vary_it_is_welchs_test_and_the_order_does_not_matter():
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=20_000)
    a, b = ([noisy(rng, gold, e) for e in each] for each in ([0.1, 0.3, 0.2], [0.3, 0.5, 0.4, 0.7]))
    f1 = [[cb.macro_f1(seed, gold) for seed in each] for each in (a, b)]
    welch, groups = stats.ttest_ind(*f1, equal_var=False), np.arange(len(gold)) % 400
    ours, mirrored = paired(a, b, gold, groups), paired(b, a, gold, groups)
    assert ours.p_value == mirrored.p_value == pytest.approx(welch.pvalue, abs=0.008)
    assert ours.ci95 == pytest.approx(tuple(welch.confidence_interval()), abs=0.01)


def test_a_small_steady_gain_on_the_same_fits_is_found_among_seeds_that_vary_much():
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=300)
    before = [noisy(rng, gold, errors) for errors in (0.3, 0.5, 0.7)]
    after = [np.where(np.arange(300) < 40, gold, seed) for seed in before]
    systems = [
        [cb.Score("abc", seed, gold[:, None], np.arange(300)) for seed in each]
        for each in (after, before)
    ]
    assert paired_tests(systems, origins=["same", "same"])[0].p_value < 0.05
    assert paired_tests(systems, origins=["one", "other"])[0].p_value > 0.5


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert holm([0.7, 0.6]) == [1, 1]


@pytest.fixture
def seeds(install, sample):
    """Three seeds of a system that guesses, and one of the majority baseline."""
    install("guesser", GUESSING)
    cb.run("majority", workspace=sample)
    return cb.run_all(["guess"], seeds=3, workspace=sample)


def test_a_name_brings_all_its_seeds_and_an_id_only_its_own(bench, sample, seeds):
    def pair(first):
        return cb.compare(first, "majority", task="clarity", workspace=sample).pairs[0]

    base = cb.find_run("majority", workspace=sample).scores["clarity"].macro_f1
    f1 = [run.scores["clarity"].macro_f1 for run in seeds]
    assert len(set(f1)) == 3
    assert pair("guess")["difference"] == pytest.approx(np.mean(f1) - base)
    assert sum(pair("guess")["class_differences"].values()) / 3 == pytest.approx(np.mean(f1) - base)
    assert pair("guess") == pair(seeds)
    assert [pair(each)["seeds"] for each in ("guess", seeds[1].id, seeds[1])] == [
        [3, 1],
        [1, 1],
        [1, 1],
    ]
    assert pair(seeds[1].id)["difference"] == f1[1] - base
    shown = bench("compare", "guess", "majority", "--benchmark", "sample").stdout
    assert "3 seeds" in shown
    assert "Only one seed of majority@default" in shown
    for mistake in ([], ["guess"], [seeds[0], seeds[0]]):
        with pytest.raises(cb.BenchError, match="seeds of"):
            pair(mistake)


def test_committed_seeds_are_all_tested_too(sample, seeds, tmp_path):
    expected = cb.compare("guess", "majority", workspace=sample).pairs
    cb.publish("guess", "majority", workspace=sample)
    elsewhere = cb.Workspace("sample", runs_dir=tmp_path / "empty")
    assert cb.compare("guess", "majority", workspace=elsewhere).pairs == expected


def test_a_paired_report_names_its_systems_in_every_table(sample, seeds):
    cb.run("tfidf", workspace=sample)
    for names in (["majority", "tfidf"], ["majority", "guess", "tfidf"]):
        report = cb.compare(*names, workspace=sample)
        for table in report.tables():
            cells = {*table.columns, *(cell for row in table.cells for cell in row)}
            assert {f"{name}@default" for name in names} <= cells, table.title
            assert not {"1", "2"} & set(table.columns)
        tests = next(table for table in report.tables() if table.title.startswith("Paired"))
        assert tests.cells[0][:2] == ["majority@default", f"{names[1]}@default"]
