"""A logistic regression on the pooled states of a frozen encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clarity_bench import Array, Context, Example, pooled_states
from clarity_taxonomy.regression import Learned, Regression, standardising
from clarity_taxonomy.settings import TaxonomySettings
from clarity_taxonomy.text import pair

POOLING = ("text", "pair", "pair[:5]", "pair[:20]", "pair[-15:]", "max", "span")
"""The question, the answer, its opening and its end, the strongest states, and where it answers."""
COUNTS = 2
COUNT_VARIANCE = 0.05
"""Of the features that count sub-questions together, beside 1 for all the states together."""


@dataclass
class Probe(Regression):
    encoder: str
    depth: float
    settings: TaxonomySettings
    context: Context
    strength = 1.5

    def describe(self, examples: Sequence[Example]) -> Array:
        """The states, and how many sub-questions share the answer."""
        settings = self.settings
        is_quick_here = settings.precision == self.context.device.precision
        states = pooled_states(
            self.context,
            self.encoder,
            [pair(example, settings.excerpt_words) for example in examples],
            layers=[self.depth],
            limit=settings.window,
            pooling=POOLING,
            precision=settings.precision if is_quick_here else "fp32",
        )
        others = np.array([len(example.other_questions) for example in examples])
        columns = states.reshape(len(examples), -1), np.log1p(others), others == 0
        return np.column_stack(columns).astype(np.float32)

    def scaling(self, described: Array) -> Learned:
        scaling, states = standardising(described), described.shape[1] - COUNTS
        scaling["spread"][:states] *= states**0.5
        scaling["spread"][states:] *= (COUNTS / COUNT_VARIANCE) ** 0.5
        return scaling

    def vectors(self, described: Array, scaling: Learned) -> Array:
        return np.asarray((described - scaling["mean"]) / scaling["spread"])
