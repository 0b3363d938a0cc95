"""Examples, which a system reads, and the split that holds their gold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clarity_bench.files import digest

Indices = NDArray[np.int64]


class Example(NamedTuple):
    question: str
    """The sub-question that the label is about."""
    answer: str
    full_question: str
    """The journalist's whole turn."""


def votes(gold: Indices) -> Indices:
    """[rows, annotators]: how many annotators of the row gave that annotator's label."""
    return np.asarray((gold[:, :, None] == gold[:, None, :]).sum(axis=2) * (gold >= 0))


def most_frequent(gold: Indices) -> Indices:
    return np.asarray(gold[np.arange(len(gold)), votes(gold).argmax(axis=1)])


@dataclass(frozen=True)
class Split:
    ids: Sequence[str]
    examples: Sequence[Example]
    gold: Mapping[str, Indices]
    """For each task that has gold, [rows, annotators] label indices, with -1 for a gap."""

    def __len__(self) -> int:
        return len(self.examples)

    def labels(self, task: str) -> Indices:
        """One label for each row: the annotators' most frequent, and the earliest in a tie."""
        return most_frequent(self.gold[task])

    def take(self, rows: Iterable[int]) -> "Split":
        rows = list(rows)
        return Split(
            [self.ids[row] for row in rows],
            [self.examples[row] for row in rows],
            {task: gold[rows] for task, gold in self.gold.items()},
        )

    @staticmethod
    def join(splits: Sequence["Split"]) -> "Split":
        """One after another, with the gold of the tasks that all have."""
        gold = {}
        for task in (task for task in splits[0].gold if all(task in s.gold for s in splits)):
            parts = [split.gold[task] for split in splits]
            width = max(part.shape[1] for part in parts)
            padded = [
                np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=-1) for p in parts
            ]
            gold[task] = np.concatenate(padded)
        ids = [key for split in splits for key in split.ids]
        return Split(ids, [example for split in splits for example in split.examples], gold)

    @cached_property
    def groups(self) -> Indices:
        """For each row, a number that it shares with the rows that have the same answer."""
        numbers: dict[str, int] = {}
        groups = [numbers.setdefault(each.answer.strip(), len(numbers)) for each in self.examples]
        return np.array(groups, dtype=np.int64)

    @cached_property
    def inputs_digest(self) -> str:
        return digest(self.examples)

    @cached_property
    def digest(self) -> str:
        return digest(self.inputs_digest, {task: g.tolist() for task, g in self.gold.items()})
