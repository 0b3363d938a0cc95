"""A fine-tuned encoder, with one distribution over the finest labels and a loss on every task."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from clarity_bench import Array, Example, NeuralModel, Split, States, Tensors, Tokens
from clarity_taxonomy.settings import TaxonomySettings
from clarity_taxonomy.text import pair
from clarity_taxonomy.tree import Tree

ELSEWHERE = -1e4
"""Added to the logits of the labels that are not under a coarser one."""
OPENING_TOKENS = 20


class Head(nn.Module):
    """Logits of the finest labels. A coarser label's probability is the sum of those under it."""

    def __init__(self, width: int, tree: Tree, prior: Array, settings: TaxonomySettings) -> None:
        super().__init__()
        self.finest, self.coarser = tree.finest.name, list(tree.above)
        self.sizes = [under.shape[1] for under in tree.above.values()]
        self.separate_means = settings.separate_means
        self.dropout = nn.Dropout(settings.dropout)
        self.linear = nn.Linear((4 if self.separate_means else 2) * width, len(prior))
        nn.init.zeros_(self.linear.weight)
        self.linear.bias.data = torch.tensor(np.log(prior), dtype=torch.float32)
        under = np.hstack([np.empty((len(prior), 0)), *tree.above.values()])
        self.apart = nn.Buffer(torch.tensor(ELSEWHERE * (1 - under), dtype=torch.float32))

    def forward(self, states: States) -> Tensors:
        answer_starts = states.features[states.owners, 0].long().tolist()
        means = torch.stack(list(map(self.means, states.tokens, answer_starts)))
        pooled = states.pool(torch.cat([states.first, means], dim=1), "mean")
        logits = self.linear(self.dropout(pooled))
        sums = (logits[:, :, None] + self.apart).logsumexp(dim=1).split(self.sizes, dim=1)
        return {self.finest: logits, **dict(zip(self.coarser, sums, strict=False))}

    def means(self, window: Tensor, answer_start: int) -> Tensor:
        if not self.separate_means:
            return window.mean(dim=0)
        question, answer = window[:answer_start], window[answer_start:]
        return torch.cat([part.mean(dim=0) for part in (question, answer, answer[:OPENING_TOKENS])])


class FineTuned(NeuralModel[TaxonomySettings]):
    all_tokens = True

    @cached_property
    def tree(self) -> Tree:
        return Tree.of(list(self.tasks.values()))

    def statistics(self, train: Split) -> dict[str, Array]:
        return {"prior": self.tree.prior(train)}

    def encode(self, example: Example) -> list[Tokens]:
        """Every window is a whole pair: the question, then the next stretch of the answer."""
        size = self.settings.window
        tokens = self.tokenize(*pair(example, self.settings.excerpt_words))
        start, end = self._answer_start(example), len(tokens) - 1
        opening = np.r_[: min(start, size // 2) - 2, start - 2 : start]  # with its separators
        room = size - len(opening) - 1
        stretches = range(start, max(end, start + 1), room)[: self.settings.windows]
        return [tokens[np.r_[opening, at : min(at + room, end), end]] for at in stretches]

    def features(self, examples: Sequence[Example]) -> Array:
        """Where the answer starts in each example's windows."""
        starts = [[self._answer_start(example)] for example in examples]
        return np.asarray(np.minimum(starts, self.settings.window // 2))

    def head(self, width: int) -> Head:
        return Head(width, self.tree, self.stats["prior"], self.settings)

    def logits(self, examples: Sequence[Example]) -> Array:
        chances = self.predict(examples)[self.tree.finest.name]
        return np.asarray(np.log(np.maximum(chances, np.finfo(chances.dtype).tiny)))

    def _answer_start(self, example: Example) -> int:
        return len(self.tokenize(example.question.strip(), "")) - 1
