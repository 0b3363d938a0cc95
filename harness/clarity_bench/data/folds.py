"""How train is divided for one fit."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clarity_bench.data.split import Indices, Split
from clarity_bench.errors import BenchError


@dataclass(frozen=True)
class Fold:
    """One of `count` shuffled folds, stratified by the first task where its classes allow."""

    count: int
    index: int
    grouped: bool = True
    seed: int = 42

    @property
    def share(self) -> float:
        return 1 / self.count

    def held_out(self, split: Split) -> Indices:
        from sklearn import model_selection as cuts

        groups = _units(split, self.grouped, self.count)
        labels = split.labels(next(iter(split.gold)))
        kinds = [cuts.StratifiedGroupKFold if self.grouped else cuts.StratifiedKFold]
        if np.bincount(labels).max() < self.count:
            kinds = []
        with warnings.catch_warnings(action="ignore"):  # of classes too rare for every fold
            for kind in (*kinds, cuts.GroupKFold):
                cutter = kind(self.count, shuffle=True, random_state=self.seed)
                folds = [held for _, held in cutter.split(labels, labels, groups)]
                if all(map(len, folds)):
                    break
        return np.asarray(folds[self.index])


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


class Parts(NamedTuple):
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

    def apply(self, split: Split) -> Parts:
        rest = np.arange(len(split))
        hidden = self.hidden.held_out(split) if self.hidden else rest[:0]
        rest = np.setdiff1d(rest, hidden)
        held = rest[self.validation.held_out(split.take(rest))] if self.validation else rest[:0]
        return Parts(np.setdiff1d(rest, held), held, hidden if self.hidden else held)
