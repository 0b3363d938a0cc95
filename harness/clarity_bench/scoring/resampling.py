"""Resampling of whole answers, since rows that share an answer are not independent."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from clarity_bench.base.arrays import Array

RESAMPLES = 10_000
MOST_UNITS = 2500
"""More answers than this are dealt at random into as many bundles, which are drawn instead. A sum
over bundles has the same spread as one over answers, at a cost that doesn't grow with the items."""
BLOCK = 1000

Draw = Callable[[np.random.Generator, int], Array]


def bootstrap(counts: Array, groups: Array, resamples: int = RESAMPLES) -> Array:
    """[resamples, ...]: the counts summed over answers drawn with replacement."""
    return _resample(_with_replacement, counts, groups, resamples)


def random_halves(counts: Array, groups: Array, resamples: int = RESAMPLES) -> Array:
    """[resamples, ...]: the counts summed over the answers that a coin picks."""
    return _resample(_by_coin, counts, groups, resamples)


def interval(values: Array) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def _with_replacement(rng: np.random.Generator, units: int) -> Array:
    drawn = rng.integers(units, size=(BLOCK, units)) + units * np.arange(BLOCK)[:, None]
    return np.bincount(drawn.ravel(), minlength=BLOCK * units).reshape(BLOCK, units)


def _by_coin(rng: np.random.Generator, units: int) -> Array:
    return rng.integers(2, size=(BLOCK, units))


@lru_cache(maxsize=64)  # a site meets the same few dozen slices in every run
def _weights(draw: Draw, units: int, resamples: int) -> list[Array]:
    """Seeded, so that every run on a split meets the same resamples."""
    rng = np.random.default_rng(0)
    return [draw(rng, units)[:left].astype(np.uint8) for left in range(resamples, 0, -BLOCK)]


def _resample(draw: Draw, counts: Array, groups: Array, resamples: int) -> Array:
    answers, units = np.unique(groups, return_inverse=True)
    if len(answers) > MOST_UNITS:
        units = np.random.default_rng(0).permutation(len(answers))[units] % MOST_UNITS
    sums = np.column_stack([np.bincount(units, each) for each in counts.reshape(len(counts), -1).T])
    totals = [block.astype(float) @ sums for block in _weights(draw, len(sums), resamples)]
    return np.concatenate(totals).reshape(resamples, *counts.shape[1:])
