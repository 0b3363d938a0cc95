"""Sections 3.2 and 3.3: one head over all the classes."""

import numpy as np
from scipy.special import softmax
from torch import nn

from clarity_bench import Array, Loss, Outputs, Prediction, Tensors, cross_entropy
from clarity_nli.fusion import Fusion, Heads, NliModel
from clarity_nli.settings import FlatSettings


def class_weights(counts: Array) -> Array:
    """N / (K n)."""
    return np.asarray(counts.sum() / (len(counts) * np.maximum(counts, 1)))


class Flat(NliModel[FlatSettings]):
    def head(self, width: int) -> Heads:
        fusion = Fusion(width, self.settings)
        classes = len(self.tasks["clarity"].labels)
        if self.settings.head == "linear":
            return Heads(fusion, clarity=nn.Linear(fusion.width, classes))
        dense, output = nn.Linear(fusion.width, width), nn.Linear(width, classes)
        for layer in (dense, output):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
        stock = nn.Sequential(dense, nn.Tanh(), nn.Dropout(self.settings.dropout), output)
        return Heads(fusion, clarity=stock)

    def loss(self, logits: Tensors, targets: Tensors) -> list[Loss]:
        weights = class_weights(self.stats["clarity"]) if self.settings.weighted else None
        return [cross_entropy(logits["clarity"], targets["clarity"], weights=weights)]

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        logits = outputs["clarity"]
        return {"clarity": Prediction(logits.argmax(axis=1), softmax(logits, axis=1))}
