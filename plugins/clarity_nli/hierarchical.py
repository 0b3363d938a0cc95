"""Sections 3.4 and 3.5: is it a clear reply, and if not, is it a clear non-reply?"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import softmax
from torch import nn

from clarity_bench import (
    Array,
    BenchError,
    Loss,
    Outputs,
    Prediction,
    Split,
    Tensors,
    cross_entropy,
    macro_f1,
)
from clarity_nli.fusion import Fusion, Heads, NliModel
from clarity_nli.settings import HierarchicalSettings

LABELS = ("Clear Reply", "Ambivalent", "Clear Non-Reply")
UNTUNED = 0.70
"""The thresholds at which epochs are compared."""


def stage_weights(counts: Sequence[int]) -> Array:
    """min(3, sqrt(N / 2n))."""
    return np.asarray(np.minimum(3, np.sqrt(sum(counts) / (2 * np.maximum(counts, 1)))))


class Hierarchical(NliModel[HierarchicalSettings]):
    @cached_property
    def classes(self) -> list[int]:
        """Where the task has its reply, ambivalent and non-reply labels."""
        labels = self.tasks["clarity"].labels
        if set(labels) != set(LABELS):
            raise BenchError(
                f"nli-hierarchical needs the labels {', '.join(LABELS)}. Try nli-flat."
            )
        return [labels.index(label) for label in LABELS]

    def head(self, width: int) -> Heads:
        fusion = Fusion(width, self.settings)
        return Heads(fusion, reply=nn.Linear(fusion.width, 2), cnr=nn.Linear(fusion.width, 2))

    def loss(self, logits: Tensors, targets: Tensors) -> list[Loss]:
        """L1 + lambda2 L2, where the second stage sees only the rows that aren't a clear reply."""
        is_reply, _, is_cnr = (targets["clarity"] == index for index in self.classes)
        replies, ambivalent, cnrs = self.stats["clarity"][self.classes]
        first, second = (
            stage_weights(counts) if self.settings.weighted else None
            for counts in ([ambivalent + cnrs, replies], [ambivalent, cnrs])
        )
        stage1 = cross_entropy(logits["reply"], is_reply.long(), weights=first)
        stage2 = cross_entropy(logits["cnr"], is_cnr.long(), weights=second, mask=~is_reply)
        return [stage1, self.settings.lambda2 * stage2]

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        reply, cnr = self.chances(outputs)
        joint = np.column_stack([reply, (1 - reply) * (1 - cnr), (1 - reply) * cnr])
        given = self.settings.t_reply, self.settings.t_cnr
        labels = self.choose(reply, cnr, *(UNTUNED if each is None else each for each in given))
        return {"clarity": Prediction(labels, joint[:, np.argsort(self.classes)])}

    def calibrate(self, outputs: Outputs, validation: Split) -> dict[str, float]:
        """A coarse grid from 0.50 to 0.95, then steps of 0.01 within 0.10 of its best point."""
        reply, cnr = self.chances(outputs)
        given = self.settings.t_reply, self.settings.t_cnr

        def best(*percents: range) -> tuple[float, ...]:
            grids = [
                [each / 100 for each in grid if each < 100] if fixed is None else [fixed]
                for grid, fixed in zip(percents, given, strict=True)
            ]
            gold = validation.gold["clarity"]
            return max(product(*grids), key=lambda t: macro_f1(self.choose(reply, cnr, *t), gold))

        coarse = best(range(50, 96, 5), range(50, 96, 5))
        fine = best(*(range(round(100 * t) - 10, round(100 * t) + 11) for t in coarse))
        return dict(zip(("t_reply", "t_cnr"), fine, strict=True))

    def chances(self, outputs: Outputs) -> list[Array]:
        return [softmax(outputs[stage], axis=1)[:, 1] for stage in ("reply", "cnr")]

    def choose(self, reply: Array, cnr: Array, t_reply: float, t_cnr: float) -> Array:
        as_reply, as_ambivalent, as_cnr = self.classes
        return np.select([reply > t_reply, cnr > t_cnr], [as_reply, as_cnr], as_ambivalent)
