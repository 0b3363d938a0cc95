"""An expert that is a logistic regression on what it sees in each example."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from clarity_bench import Array, Example

Learned = dict[str, Array]


class Regression(ABC):
    strength: float
    """The inverse of the regularisation."""

    @abstractmethod
    def describe(self, examples: Sequence[Example]) -> Any:
        """A matrix with a row for each example. It learns nothing, so all folds share it."""

    @abstractmethod
    def scaling(self, described: Any) -> Learned:
        """What `vectors` needs to know of the training rows."""

    @abstractmethod
    def vectors(self, described: Any, scaling: Learned) -> Any:
        """The inputs of the regression."""

    def fit(self, described: Any, labels: Array, classes: int) -> Learned:
        scaling = self.scaling(described)
        vectors = self.vectors(described, scaling)
        # One blank row of each label, so that a label which train lacks is rare but has weights.
        blank = np.zeros((classes, vectors.shape[1]), vectors.dtype)
        stack = sparse.vstack if sparse.issparse(vectors) else np.vstack
        model = LogisticRegression(C=self.strength, tol=1e-4, max_iter=500)
        model.fit(stack([vectors, blank]), np.append(labels, range(classes)))
        rest = (classes - len(model.coef_), 0)  # of two labels, only the second has weights
        weights, bias = np.pad(model.coef_.T, [(0, 0), rest]), np.pad(model.intercept_, rest)
        return scaling | {"weights": np.ascontiguousarray(weights), "bias": bias}

    def logits(self, described: Any, learned: Learned) -> Array:
        return np.asarray(self.vectors(described, learned) @ learned["weights"] + learned["bias"])

    def out_of_fold(self, described: Any, labels: Array, classes: int, folds: Array) -> Array:
        """Each row's logits, from a fit on the other folds."""
        logits = np.empty((len(labels), classes))
        for fold in np.unique(folds):
            learned = self.fit(described[folds != fold], labels[folds != fold], classes)
            logits[folds == fold] = self.logits(described[folds == fold], learned)
        return logits


def standardising(columns: Array) -> Learned:
    """Each column's mean, and its deviation unless that is 0."""
    spread = columns.std(axis=0)
    return {"mean": columns.mean(axis=0), "spread": np.where(spread > 1e-6, spread, 1)}
