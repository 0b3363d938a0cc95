"""Resampling of whole answers, since rows that share an answer are not independent."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from clarity_bench.scoring.counts import Array

RESAMPLES = 10_000
BLOCK = 4_000_000
"""The most weights drawn at once."""
FEW_ANSWERS = 400
"""Up to here every run on a split meets the same resamples, which are drawn once."""

Draw = Callable[[np.random.Generator, Array, int], Array]


def bootstrap(counts: Array, groups: Array, resamples: int = RESAMPLES) -> Array:
    """[resamples, ...]: the counts summed over answers drawn with replacement."""
    return _resample(_with_replacement, counts, groups, resamples)


def halves(counts: Array, groups: Array, resamples: int = RESAMPLES) -> Array:
    """[resamples, ...]: the counts summed over the answers that a coin picks."""
    return _resample(_by_coin, counts, groups, resamples)


def interval(values: Array) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def _with_replacement(rng: np.random.Generator, frequencies: Array, size: int) -> Array:
    return rng.multinomial(frequencies.sum(), frequencies / frequencies.sum(), size)


def _by_coin(rng: np.random.Generator, frequencies: Array, size: int) -> Array:
    return rng.binomial(frequencies, 0.5, (size, len(frequencies)))


def _resample(draw: Draw, counts: Array, groups: Array, resamples: int) -> Array:
    sums, frequencies = _answers(counts, groups)
    step = max(1, BLOCK // len(sums))
    totals = [
        _weights(draw, tuple(frequencies.tolist()), start, min(step, resamples - start)) @ sums
        for start in range(0, resamples, step)
    ]
    return np.concatenate(totals).reshape(resamples, *counts.shape[1:])


@lru_cache(maxsize=2)
def _weights(draw: Draw, frequencies: tuple[int, ...], seed: int, size: int) -> Array:
    return draw(np.random.default_rng(seed), np.array(frequencies), size).astype(float)


def _answers(counts: Array, groups: Array) -> tuple[Array, Array]:
    """The counts summed over each answer's rows, flattened, and how many answers each stands for.

    Answers with the same sums are interchangeable. Merging them leaves the distribution as it is,
    at a cost that hardly grows with the number of items.
    """
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    flat = counts.reshape(len(counts), -1)[order]
    sums = np.add.reduceat(flat, starts, dtype=np.min_scalar_type(int(flat.max()) * sizes.max()))
    if len(sums) <= FEW_ANSWERS:
        return sums.astype(float), np.ones(len(sums), dtype=int)
    rows = np.ascontiguousarray(sums).view(f"V{sums.shape[1] * sums.itemsize}")
    _, firsts, frequencies = np.unique(rows, return_index=True, return_counts=True)
    return sums[firsts].astype(float), frequencies
