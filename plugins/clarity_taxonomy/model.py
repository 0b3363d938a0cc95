"""The encoder's windows and head, and how its verdict meets the lexical model's."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import nn

from clarity_bench import (
    Array,
    Example,
    NeuralModel,
    Outputs,
    Prediction,
    Split,
    States,
    Tensors,
    Tokens,
)
from clarity_taxonomy import experts, lexicon
from clarity_taxonomy.settings import TaxonomySettings
from clarity_taxonomy.text import spoken

ELSEWHERE = -1e4
"""Added to the logits of the labels that are not under a coarser one."""


class Head(nn.Module):
    """Logits of the finest labels. A coarser label's probability is the sum of those under it."""

    def __init__(self, width: int, tree: experts.Tree, prior: Array, dropout: float) -> None:
        super().__init__()
        self.finest, self.coarser = tree.finest.name, list(tree.above)
        self.sizes = [under.shape[1] for under in tree.above.values()]
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(2 * width, len(prior))
        nn.init.zeros_(self.linear.weight)
        self.linear.bias.data = torch.tensor(np.log(prior), dtype=torch.float32)
        under = np.hstack([np.empty((len(prior), 0)), *tree.above.values()])
        self.apart = nn.Buffer(torch.tensor(ELSEWHERE * (1 - under), dtype=torch.float32))

    def forward(self, states: States) -> Tensors:
        means = torch.stack([window.mean(dim=0) for window in states.tokens])
        pooled = states.pool(torch.cat([states.first, means], dim=1), "mean")
        logits = self.linear(self.dropout(pooled))
        sums = (logits[:, :, None] + self.apart).logsumexp(dim=1).split(self.sizes, dim=1)
        tasks = {self.finest: logits, **dict(zip(self.coarser, sums, strict=False))}
        return tasks | {"lexical logits": states.features}


class Taxonomy(NeuralModel[TaxonomySettings]):
    all_tokens = True

    @cached_property
    def tree(self) -> experts.Tree:
        return experts.Tree.of(list(self.tasks.values()))

    def statistics(self, train: Split) -> dict[str, Array]:
        """The labels' frequencies, and the lexical model."""
        labels, classes = train.labels(self.tree.finest.name), len(self.tree.finest.labels)
        counts = 1 + np.bincount(labels, minlength=classes)
        lexical = lexicon.fit(tuple(train.examples), tuple(labels), classes)
        return {"prior": counts / counts.sum(), **lexical}

    def features(self, examples: Sequence[Example]) -> Array:
        return lexicon.logits(examples, self.stats)

    def encode(self, example: Example) -> list[Tokens]:
        """Every window is a whole pair: the question, then the next stretch of the answer."""
        size, question = self.settings.window, example.question.strip()
        pair = self.tokenize(question, spoken(example.answer))
        start, end = len(self.tokenize(question, "")) - 1, len(pair) - 1
        opening = np.r_[: min(start, size // 2) - 2, start - 2 : start]  # with its separators
        room = size - len(opening) - 1
        stretches = range(start, max(end, start + 1), room)[: self.settings.windows]
        return [pair[np.r_[opening, at : min(at + room, end), end]] for at in stretches]

    def head(self, width: int) -> Head:
        return Head(width, self.tree, self.stats["prior"], self.settings.dropout)

    def outputs(self, logits: Tensors) -> Tensors:
        """Log probabilities, so that an ensemble's mean is a geometric one."""
        own = logits[self.tree.finest.name]
        return {
            "encoder": own.log_softmax(dim=1),
            "lexicon": logits["lexical logits"].log_softmax(dim=1),
            "prior": own.new_tensor(np.log(self.stats["prior"])).expand_as(own),
        }

    def calibrate(self, outputs: Outputs, validation: Split) -> dict[str, float]:
        given = self.settings.encoder_weight, self.settings.lexicon_weight
        found = experts.fit_weights(outputs, validation.labels(self.tree.finest.name), given)
        return dict(zip(("encoder_weight", "lexicon_weight"), found, strict=True))

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        settings = self.settings
        weights = experts.filled([settings.encoder_weight, settings.lexicon_weight])
        chances, prior = np.exp(experts.product(outputs, weights)), np.exp(outputs["prior"])
        return experts.decide(
            self.tree, chances, prior, settings.prior_correction, settings.consistent
        )
