"""Section 3 of the paper: overlapping windows, one pooled vector, and a head for each task."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from clarity_bench import Array, Example, Loss, NeuralModel, States, Tensors, Tokens, cross_entropy
from clarity_chunked.settings import ChunkedSettings


def windows(length: int, size: int, stride: int) -> list[slice]:
    """Algorithm 1: a window every `stride` tokens, until one reaches the end."""
    starts = range(0, max(length - size, 0) + stride, stride)
    return [slice(start, min(start + size, length)) for start in starts]


def class_weights(counts: Array) -> Array:
    """1/count, scaled to a mean of 1."""
    inverse = 1 / np.maximum(counts, 1)
    return np.asarray(inverse / inverse.mean())


class Heads(nn.Module):
    """Equations 3 to 5."""

    def __init__(self, width: int, classes: dict[str, int], settings: ChunkedSettings) -> None:
        super().__init__()
        self.tasks = list(classes)
        self.mean = settings.pooling == "mean"
        self.dropout = nn.Dropout(settings.dropout)
        self.heads = nn.ModuleList()
        for count in classes.values():
            head = nn.Linear(width, count)
            nn.init.normal_(head.weight, std=0.02)
            nn.init.zeros_(head.bias)
            self.heads.append(head)

    def forward(self, states: States) -> Tensors:
        pooled = self.dropout(states.pool(states.first, "mean" if self.mean else "max"))
        return {task: head(pooled) for task, head in zip(self.tasks, self.heads, strict=True)}


class Chunked(NeuralModel[ChunkedSettings]):
    def encode(self, example: Example) -> list[Tokens]:
        size, stride = self.settings.window, self.settings.stride
        text = f"Question: {example.question}\nAnswer: {example.answer}"
        if self.settings.pooling == "first":
            return [self.tokenize(text, limit=size)]
        tokens = self.tokenize(text)
        return [tokens[span] for span in windows(len(tokens), size, stride)]

    def training_windows(self, windows: Sequence[Tokens]) -> Sequence[Tokens]:
        return windows[: self.settings.train_windows]

    def head(self, width: int) -> Heads:
        classes = {name: len(task.labels) for name, task in self.tasks.items()}
        return Heads(width, classes, self.settings)

    def loss(self, logits: Tensors, targets: Tensors) -> list[Loss]:
        """Equation 6, or one of its variants in Table 4."""
        kind = self.settings.loss
        return [
            cross_entropy(
                logits[task],
                targets[task],
                weights=class_weights(self.stats[task]) if kind == "weighted" else None,
                gamma=self.settings.gamma if kind == "focal" else 0.0,
            )
            for task in self.tasks
        ]

    def outputs(self, logits: Tensors) -> Tensors:
        """Probabilities, which the harness averages over the folds (Equation 7)."""
        probabilities = {}
        for task, scores in logits.items():
            counts = self.stats[task]
            # A label that train lacks gets no lift.
            log_prior = scores.new_tensor(np.where(counts, counts, counts.max())).log()
            probabilities[task] = (scores - self.settings.prior_correction * log_prior).softmax(-1)
        return probabilities
