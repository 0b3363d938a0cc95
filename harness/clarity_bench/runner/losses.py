"""Losses as a sum and a normaliser, so that a split batch has the gradient of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from clarity_bench.base.arrays import Array
from clarity_bench.runner.device import send


@dataclass(frozen=True)
class Loss:
    """One term of the objective: `total / normaliser` over a batch, or 0 if nothing counts."""

    total: Tensor
    normaliser: Tensor
    """It may depend on the targets, but not on the logits."""

    def __rmul__(self, factor: float) -> "Loss":
        return Loss(factor * self.total, self.normaliser)


def objective(terms: Sequence[Loss], whole: Sequence[Loss]) -> Tensor:
    """What these terms of a part of a batch add to the loss of the `whole` batch."""
    divisors = [term.normaliser.where(term.normaliser > 0, 1) for term in whole]
    return torch.stack([t.total / d for t, d in zip(terms, divisors, strict=True)]).sum()


def cross_entropy(
    logits: Tensor,
    targets: Tensor,
    *,
    weights: Array | None = None,
    gamma: float = 0.0,
    mask: Tensor | None = None,
) -> Loss:
    """Cross-entropy as a term of the objective.

    Args:
        logits: [rows, labels].
        targets: [rows] label indices, or [rows, labels] probabilities.
        weights: One for each label.
        gamma: The exponent of the focal loss.
        mask: [rows], true for those that count.
    """
    if not targets.is_floating_point():
        targets = torch.zeros_like(logits).scatter_(1, targets[:, None].long(), 1)
    shares = targets.to(logits.dtype)
    losses = -logits.log_softmax(1).where(shares > 0, 0)
    if gamma:
        losses = losses * (-torch.expm1(-losses)).clamp(min=1e-12) ** gamma
    counted = shares
    if weights is not None:
        counted = counted * send(np.array(weights, dtype=np.float32), logits.device)
    if mask is not None:
        counted = counted * mask[:, None]
    return Loss((losses * counted).sum(), counted.sum())
