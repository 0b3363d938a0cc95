"""How train is divided for one fit.

The folds are drawn here, from NumPy's frozen generator, so that they are the same everywhere.
They equal those of scikit-learn 1.9, whose grouped folds differ from its earlier releases'.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.data.split import Indices, Split

SHARED_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """One of `count` shuffled folds, stratified by the first task where its classes allow."""

    count: int
    index: int
    grouped: bool = True
    seed: int = 42

    def held_out(self, split: Split) -> Indices:
        units = _units(split, self.grouped, self.count)
        labels = split.labels(next(iter(split.gold)))
        folds = _assign(tuple(labels), tuple(units), self.count, self.grouped, self.seed)
        return np.flatnonzero(folds == self.index)


def grouped_folds(split: Split, count: int = SHARED_FOLDS) -> Indices:
    """The fold of each row, from 0. Rows that share an answer share a fold.

    For all of train, these are the folds of the split `cv`.
    """
    folds = np.empty(len(split), dtype=np.int64)
    for index in range(count):
        folds[Fold(count, index).held_out(split)] = index
    return folds


@lru_cache(4)
def _assign(
    labels: tuple[int, ...], units: tuple[int, ...], count: int, grouped: bool, seed: int
) -> Indices:
    """The fold of each row."""
    classes, groups = np.unique(labels, return_inverse=True)[1], np.array(units)
    if np.bincount(classes).max() >= count:
        rng = np.random.RandomState(seed)
        folds = _balance(classes, groups, count, rng) if grouped else _deal(classes, count, rng)
        if len(np.unique(folds)) == count:
            return folds
    order = np.random.RandomState(seed).permutation(groups.max() + 1)
    sizes = list(map(len, np.array_split(order, count)))
    return np.asarray(np.repeat(np.arange(count), sizes)[np.argsort(order)][groups])


def _deal(classes: Indices, count: int, rng: np.random.RandomState) -> Indices:
    """Deal the rows to the folds in turn, class after class, and shuffle within each class."""
    folds, dealt = np.empty_like(classes), 0
    for label in dict.fromkeys(classes.tolist()):
        rows = np.flatnonzero(classes == label)
        folds[rows] = rng.permutation(np.sort((dealt + np.arange(len(rows))) % count))
        dealt += len(rows)
    return folds


def _balance(classes: Indices, groups: Indices, count: int, rng: np.random.RandomState) -> Indices:
    """Give each group, the most lopsided first, to the fold that keeps the classes most even."""
    per_group = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(per_group, (groups, classes), 1)
    shuffled = rng.permutation(len(per_group))
    order = shuffled[np.argsort(-per_group[shuffled].std(axis=1), kind="stable")]
    per_fold, totals = np.zeros((count, per_group.shape[1])), per_group.sum(axis=0)
    each_fold, fold_of = np.eye(count)[:, :, None], np.empty(len(per_group), dtype=np.int64)
    for group in order:
        shares = (per_fold + each_fold * per_group[group]) / totals
        spreads, sizes = shares.std(axis=1).mean(axis=1).tolist(), per_fold.sum(axis=1).tolist()
        best = 0
        for fold in range(1, count):
            is_level = spreads[fold] - spreads[best] <= 1e-8 + 1e-5 * spreads[best]
            if spreads[fold] < spreads[best] or (is_level and sizes[fold] < sizes[best]):
                best = fold
        per_fold[best] += per_group[group]
        fold_of[group] = best
    return fold_of[groups]


@dataclass(frozen=True)
class Holdout:
    """A shuffled, unstratified share of the rows, or of the answers if grouped."""

    share: float = 0.1
    grouped: bool = True
    seed: int = 42

    def held_out(self, split: Split) -> Indices:
        groups = _units(split, self.grouped, 2)
        count = groups.max() + 1
        held = min(int(np.ceil(self.share * count)), count - 1)
        chosen = np.random.RandomState(self.seed).permutation(count)[:held]
        return np.flatnonzero(np.isin(groups, chosen))


def _units(split: Split, grouped: bool, needed: int) -> Indices:
    groups = split.groups if grouped else np.arange(len(split))
    if (count := len(np.unique(groups))) < needed:
        raise BenchError(
            f"Train has {count} {'distinct answers' if grouped else 'rows'}, too few to divide "
            f"into {needed} parts. Use more rows (--limit) or fewer folds (--set folds=N)."
        )
    return groups


class PartitionRows(NamedTuple):
    """Row numbers of train."""

    train: Indices
    validation: Indices
    scored: Indices


@dataclass(frozen=True)
class Partition:
    validation: Fold | Holdout | None = None
    """What the fit may use to choose its epoch and thresholds."""
    hidden: Fold | Holdout | None = None
    """What the fit never sees. It is cut first."""

    def apply(self, split: Split) -> PartitionRows:
        rest = np.arange(len(split))
        hidden = self.hidden.held_out(split) if self.hidden else rest[:0]
        rest = np.setdiff1d(rest, hidden)
        held = rest[self.validation.held_out(split.take(rest))] if self.validation else rest[:0]
        return PartitionRows(np.setdiff1d(rest, held), held, hidden if self.hidden else held)
