"""Where a system errs: by class, confidence, agreement and length. Each result is JSON."""

from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.data.split import most_frequent, votes
from clarity_bench.scoring.counts import membership
from clarity_bench.scoring.metrics import Score, macro_f1

Figures = dict[str, Any]
WORDS = (0, 50, 150, 400, np.inf)
BINS = 10


def mean(values: Array) -> float | None:
    """Over the values that are known; None if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def confidence(predicted: Array, probabilities: Array | None) -> Array:
    """The probability of each predicted label, or NaN where there is none."""
    if probabilities is None:
        return np.full(len(predicted), np.nan)
    return np.where(predicted >= 0, probabilities[np.arange(len(predicted)), predicted], np.nan)


def by_class(score: Score, sure: Array) -> list[Figures]:
    """Items count under their most frequent gold label, and are right by the official rule."""
    reference = most_frequent(score.gold)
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
    """[most frequent gold label][predicted label], with a last column for invalid ones."""
    classes = len(score.labels)
    matrix = np.zeros((classes, classes + 1), dtype=int)
    np.add.at(matrix, (most_frequent(score.gold), score.predicted), 1)
    return list(matrix.tolist())


def by_agreement(score: Score, annotations: Array) -> list[Figures]:
    """By how many different labels the annotators gave. A tied item has no majority to match."""
    distinct = membership(annotations, annotations.max() + 1).sum(axis=1)
    tally = votes(score.gold)
    has_majority = (tally == tally.max(axis=1, keepdims=True)).sum(axis=1) == tally.max(axis=1)
    matches = np.where(has_majority, score.predicted == most_frequent(score.gold), np.nan)
    levels = {str(level): distinct == level for level in np.unique(distinct)}
    return [
        {
            "distinct_labels": level,
            "items": int(rows.sum()),
            "accuracy": mean(score.right[rows]),
            "accuracy_against_majority": mean(matches[rows]),
        }
        for level, rows in (levels | {"all": distinct > 0}).items()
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
    places = np.minimum(np.floor(sure * BINS), BINS - 1)
    bins: list[Figures] = [
        {
            "bin": f"{place / BINS:.1f} to {(place + 1) / BINS:.1f}",
            "items": int(rows.sum()),
            "confidence": mean(sure[rows]),
            "accuracy": mean(score.right[rows]),
        }
        for place in range(BINS)
        if (rows := places == place).any()
    ]
    gaps = [abs(each["confidence"] - each["accuracy"]) for each in bins]
    return bins, fmean(gaps, [each["items"] for each in bins]) if bins else None


def by_length(score: Score, words: Array) -> list[Figures]:
    return [
        {
            "answer_words": f"{low} or more" if high == np.inf else f"{low} to {high - 1}",
            "items": int(rows.sum()),
            "macro_f1": score.on(rows).macro_f1,
            "accuracy": score.on(rows).accuracy,
        }
        for low, high in pairwise(WORDS)
        if (rows := (low <= words) & (words < high)).any()
    ]
