"""Macro-F1, accuracy and per-class figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.scoring.counts import FN, FP, TP, count, f1, membership, ratio
from clarity_bench.scoring.resampling import bootstrap, interval

METRIC = "macro-f1.v1"
"""The rule's name in a signature. Its version rises if any score would change."""


class ClassScore(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: int
    """The items that have the class among their gold labels."""


@dataclass(frozen=True, eq=False)
class Score:
    """The official figures for one task. Each is computed when first asked for."""

    labels: Sequence[str]
    predicted: Array
    """[items] label indices, with -1 for an invalid prediction."""
    gold: Array
    """[items, annotators] label indices, with -1 for a gap."""
    groups: Array
    """[items] numbers, equal for items that share an answer."""

    @cached_property
    def counts(self) -> Array:
        return count(self.predicted, self.gold, len(self.labels))

    @cached_property
    def support(self) -> Array:
        return np.asarray(membership(self.gold, len(self.labels)).sum(axis=0))

    def average(self, totals: Array) -> Array:
        """Macro-F1 of summed counts, over the classes that occur in the whole split's gold."""
        return np.asarray(f1(totals)[..., self.support > 0].mean(axis=-1))

    @cached_property
    def macro_f1(self) -> float:
        return float(self.average(self.counts.sum(axis=0)))

    @cached_property
    def right(self) -> Array:
        """[items]: whether any annotator gave the predicted label."""
        return np.asarray(self.counts[:, TP].any(axis=1))

    @cached_property
    def accuracy(self) -> float:
        return float(self.right.mean())

    def on(self, rows: Array) -> "Score":
        """The score of some of the items, over the classes in their own gold."""
        return Score(self.labels, self.predicted[rows], self.gold[rows], self.groups[rows])

    @cached_property
    def ci95(self) -> tuple[float, float]:
        return interval(self.average(bootstrap(self.counts, self.groups)))

    def summary(self) -> dict[str, Any]:
        return {"macro_f1": self.macro_f1, "ci95": list(self.ci95), "accuracy": self.accuracy}

    @cached_property
    def per_class(self) -> dict[str, ClassScore]:
        totals = self.counts.sum(axis=0)
        precision = ratio(totals[TP], totals[TP] + totals[FP])
        recall = ratio(totals[TP], totals[TP] + totals[FN])
        columns = (column.tolist() for column in (precision, recall, f1(totals), self.support))
        return dict(zip(self.labels, map(ClassScore, *columns), strict=True))


def macro_f1(predicted: Array, gold: Array) -> float:
    """The official score of label indices. `gold` is [items] or [items, annotators]."""
    predicted, gold = np.asarray(predicted), np.asarray(gold)
    classes = [""] * (max(predicted.max(), gold.max()) + 1)
    return Score(classes, predicted, gold, np.arange(len(gold))).macro_f1


def fleiss_kappa(gold: Array, classes: int) -> float | None:
    """The annotators' agreement beyond chance, over the items that have at least two labels."""
    votes = (gold[:, :, None] == np.arange(classes)).sum(axis=1)
    votes = votes[votes.sum(axis=1) > 1]
    if np.count_nonzero(votes.sum(axis=0)) < 2:
        return None
    raters = votes.sum(axis=1)
    observed = ((votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1))).mean()
    chance = ((votes.sum(axis=0) / votes.sum()) ** 2).sum()
    return float((observed - chance) / (1 - chance))
