"""The finest task, and how the labels of the others group its labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clarity_bench import Array, BenchError, Split, Task


class Tree(NamedTuple):
    finest: Task
    above: dict[str, Array]
    """For each coarser task, [finest labels, its labels]: 1 where one falls under the other."""

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> "Tree":
        finest = max(tasks, key=lambda task: sum(t.derived_from == task.name for t in tasks))
        coarser = [task for task in tasks if task is not finest]
        if strays := [task.name for task in coarser if task.derived_from != finest.name]:
            raise BenchError(
                f"taxonomy learns one task and those derived from it, and {strays[0]} isn't "
                f"derived from {finest.name}. Choose with --set tasks=NAME."
            )
        return cls(finest, {t.name: np.eye(len(t.labels))[t.parents(finest)] for t in coarser})

    def prior(self, train: Split) -> Array:
        """The frequencies of the finest labels, with one more of each."""
        counts = 1 + np.bincount(train.labels(self.finest.name), minlength=len(self.finest.labels))
        return np.asarray(counts / counts.sum())

    def by_task(self, chances: Array) -> dict[str, Array]:
        """From the probabilities of the finest labels, those of each task."""
        coarser = {name: chances @ under for name, under in self.above.items()}
        return coarser | {self.finest.name: chances}
