"""The share of each label among a group's rows, from predictions and a labelled random sample.

This is prediction-powered inference with a tuned weight, which for a finite group is the
regression estimator of survey sampling.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array

Z = NormalDist().inv_cdf(0.975)
LEAST_FOR_WEIGHT = 10
"""A smaller sample can't tell how good the predictions are, so it stands alone."""


class Shares(NamedTuple):
    """For each label, its share and the 95% interval."""

    estimate: Array
    low: Array
    high: Array


def corrected_shares(probabilities: Array, sampled: Array, labels: Array) -> Shares:
    """The shares that labelling every row would give.

    Args:
        probabilities: [rows, labels], the model's for the whole group. Constants ignore it.
        sampled: The positions of rows drawn at random, without replacement.
        labels: The true label of each of those.
    """
    (size, classes), count = probabilities.shape, len(sampled)
    truth, predicted = np.eye(classes)[labels], probabilities[sampled]
    seen = truth.mean(axis=0)
    if count == size:
        return Shares(seen, seen, seen)
    weight = _weight(truth, predicted) if count >= LEAST_FOR_WEIGHT else 0.0
    estimate = seen + weight * (probabilities.mean(axis=0) - predicted.mean(axis=0))

    # The variance that the predictions leave. A few imagined rows that they don't help with
    # keep a lucky sample, or a label that it lacks, from promising too much.
    left = count * (truth - weight * predicted).var(axis=0) + 1
    whole = count * truth.var(axis=0) + 1
    effective_count = (count - bool(weight)) * whole / left * (size - 1) / (size - count)

    least = seen * count / size  # the labelled rows are certain
    most = least + 1 - count / size
    estimate = estimate.clip(least, most)
    low, high = wilson_interval(estimate, effective_count)
    return Shares(estimate, low.clip(least, most), high.clip(least, most))


def wilson_interval(share: Array, count: Array) -> tuple[Array, Array]:
    """Unlike the normal interval, it holds for rare labels and small samples."""
    pull = Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.minimum(centre - margin, share), np.maximum(centre + margin, share)


def _weight(truth: Array, predicted: Array) -> float:
    """How far to trust the predictions. It is one for all labels, so that the shares add up."""
    deviations = predicted - predicted.mean(axis=0)
    spread = (deviations**2).sum()
    return float(np.clip((deviations * truth).sum() / spread, 0, 1)) if spread > 1e-9 else 0.0
