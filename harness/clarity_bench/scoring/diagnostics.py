"""Where a system errs: by class, confidence, agreement and slice. Each result is JSON."""

from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.data.split import most_frequent, votes
from clarity_bench.scoring.counts import membership
from clarity_bench.scoring.metrics import Score, macro_f1
from clarity_bench.scoring.resampling import bootstrap, interval

Figures = dict[str, Any]
Slices = dict[str, Array]
"""Parts of the items, by name: for each, whether an item belongs to it."""
WORDS = (0, 50, 150, 400, np.inf)
BINS = 10
SLICE_RESAMPLES = 1000


def mean(values: Array) -> float | None:
    """Over the values that are known; None if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def confidence(predicted: Array, probabilities: Array | None) -> Array:
    """The probability of each predicted label, or NaN where there is none."""
    if probabilities is None:
        return np.full(len(predicted), np.nan)
    return np.where(predicted >= 0, probabilities[np.arange(len(predicted)), predicted], np.nan)


def counted_under(score: Score) -> Array:
    """Each item's one gold label: the prediction if that is right, or else the most frequent."""
    return np.where(score.right, score.predicted, most_frequent(score.gold))


def by_class(score: Score, sure: Array) -> list[Figures]:
    reference = counted_under(score)
    return [
        {
            "class": label,
            "items": int(rows.sum()),
            "accuracy": mean(score.right[rows]),
            "confidence": mean(sure[rows]),
            "confidence_when_wrong": mean(sure[rows & ~score.right]),
        }
        for index, label in enumerate(score.labels)
        for rows in [reference == index]
    ]


def confusion(score: Score) -> list[list[int]]:
    """[gold label][predicted label], with a last column for invalid ones."""
    classes = len(score.labels)
    matrix = np.zeros((classes, classes + 1), dtype=int)
    np.add.at(matrix, (counted_under(score), score.predicted), 1)
    return list(matrix.tolist())


def agreement_slices(annotations: Array) -> Slices:
    """By how many different labels the annotators gave."""
    distinct = membership(annotations, annotations.max() + 1).sum(axis=1)
    return {str(level): distinct == level for level in np.unique(distinct)}


def length_slices(words: Array) -> Slices:
    return {
        f"{low} or more" if high == np.inf else f"{low} to {high - 1}": rows
        for low, high in pairwise(WORDS)
        if (rows := (low <= words) & (words < high)).any()
    }


def confidence_slices(sure: Array) -> Slices:
    places = np.minimum(np.floor(sure * BINS), BINS - 1)
    return {
        f"{place / BINS:.1f} to {(place + 1) / BINS:.1f}": rows
        for place in range(BINS)
        if (rows := places == place).any()
    }


def by_agreement(score: Score, annotations: Array) -> list[Figures]:
    """A tied item has no majority to match."""
    tally = votes(score.gold)
    has_majority = (tally == tally.max(axis=1, keepdims=True)).sum(axis=1) == tally.max(axis=1)
    matches = np.where(has_majority, score.predicted == most_frequent(score.gold), np.nan)
    levels = agreement_slices(annotations) | {"all": (annotations >= 0).any(axis=1)}
    return [
        {
            "distinct_labels": level,
            "items": int(rows.sum()),
            "accuracy": mean(score.right[rows]),
            "accuracy_against_majority": mean(matches[rows]),
        }
        for level, rows in levels.items()
    ]


def against_others(score: Score) -> list[Figures]:
    """Each annotator, and the system, against the remaining annotators: like for like."""
    found: list[Figures] = []
    for annotator, own in enumerate(score.gold.T):
        others = np.delete(score.gold, annotator, axis=1)
        rows = (own >= 0) & (others >= 0).any(axis=1)
        if rows.any():
            human, system = (macro_f1(each[rows], others[rows]) for each in (own, score.predicted))
            found.append({"left_out": str(annotator + 1), "annotator": human, "system": system})
    means = {side: fmean(each[side] for each in found) for side in ("annotator", "system") if found}
    return [*found, {"left_out": "mean", **means}] if found else []


def calibration(score: Score, sure: Array) -> tuple[list[Figures], float | None]:
    """Accuracy in equal bins of confidence, and the expected calibration error."""
    bins: list[Figures] = [
        {
            "bin": name,
            "items": int(rows.sum()),
            "confidence": mean(sure[rows]),
            "accuracy": mean(score.right[rows]),
        }
        for name, rows in confidence_slices(sure).items()
    ]
    gaps = [abs(each["confidence"] - each["accuracy"]) for each in bins]
    return bins, fmean(gaps, [each["items"] for each in bins]) if bins else None


def by_slice(score: Score, slices: Slices) -> list[Figures]:
    """Each slice averages over the classes in its own gold. One answer gives no interval."""
    found = []
    for name, rows in slices.items():
        part, ci95 = score.on(rows), None
        if len(np.unique(part.groups)) > 1:
            drawn = bootstrap(part.counts, part.groups, SLICE_RESAMPLES)
            ci95 = list(interval(part.average(drawn)))
        figures = {"macro_f1": part.macro_f1, "ci95": ci95, "accuracy": part.accuracy}
        found.append({"value": name, "items": int(rows.sum()), **figures})
    return found
