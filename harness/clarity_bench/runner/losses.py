"""Losses as a sum and a normaliser, so that a split batch has the gradient of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from clarity_bench.model import Array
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
    """Cross-entropy, with class `weights`, focal with `gamma`, over the rows in `mask`."""
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    if gamma:
        losses = losses * (-torch.expm1(-losses)).clamp(min=1e-12) ** gamma
    counted = torch.ones_like(losses)
    if weights is not None:
        counted = send(np.array(weights, dtype=np.float32), logits.device)[targets]
    if mask is not None:
        counted = counted * mask
    return Loss((losses * counted).sum(), counted.sum())
