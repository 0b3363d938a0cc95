"""Shares that a labelled sample corrects."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clarity_bench.scoring.shares import corrected_shares


def group(rng, size, skill):
    """Its gold, and a model that leans to the first label."""
    gold = rng.choice(3, size, p=[0.3, 0.6, 0.1])
    odds = np.exp(skill * np.eye(3)[gold] + rng.normal(size=(size, 3)) + [1, 0, 0])
    return gold, odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("size", "count", "skill"), [(2000, 30, 0), (2000, 100, 3), (150, 100, 1)])
def test_the_intervals_cover_the_gold_share(size, count, skill):
    rng = np.random.default_rng(0)
    gold, probabilities = group(rng, size, skill)
    truth = np.bincount(gold) / size
    samples = [rng.choice(size, count, replace=False) for _ in range(500)]
    (estimate, low, high), alone = (
        np.array([corrected_shares(p, rows, gold[rows]) for rows in samples]).swapaxes(0, 1)
        for p in (probabilities, np.zeros_like(probabilities))
    )
    assert 0.93 <= np.mean((low <= truth) & (truth <= high)) <= 0.975
    assert estimate.mean(axis=0) == pytest.approx(truth, abs=0.015)
    assert np.mean(high - low) / np.mean(alone[2] - alone[1]) < (0.7 if skill == 3 else 1.03)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 9))
def test_any_sample_gives_ordered_shares_and_a_whole_one_is_exact(size, count, seed):
    gold, probabilities = group(np.random.default_rng(seed), size, seed)
    rows = np.arange(min(size, count))
    estimate, low, high = corrected_shares(probabilities, rows, gold[rows])
    assert (np.diff([np.zeros(3), low, estimate, high, np.ones(3)], axis=0) >= -1e-12).all()
    assert (high == low).all() == (count >= size)
