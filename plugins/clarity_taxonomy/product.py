"""A product of experts over the finest labels, and the labels of each task that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from clarity_bench import Array, BenchError, Outputs, Prediction, Task

USUAL = np.array([0.5, 0.7])
"""The encoder's and the lexicon's weight, where no validation rows say otherwise."""
PULL = 5.0
"""Towards the usual weights: a normal prior with a deviation of about 0.3."""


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


def product(outputs: Outputs, weights: Array) -> Array:
    """Log probabilities: the prior, times each expert's ratio to it, to that expert's weight."""
    prior = outputs["prior"]
    evidence = np.stack([outputs["encoder"], outputs["lexicon"]], axis=-1) - prior[..., None]
    return np.asarray(log_softmax(prior + evidence @ weights, axis=1))


def fit_weights(outputs: Outputs, labels: Array, given: Sequence[float | None]) -> list[float]:
    """The most probable weights, beside any that are given. Likelihood is steadier than F1."""

    def cost(weights: Array) -> float:
        fit = product(outputs, weights)[np.arange(len(labels)), labels].sum()
        return float(PULL * np.square(weights - USUAL).sum() - fit)

    bounds = [(0, None) if each is None else (each, each) for each in given]
    found = minimize(cost, filled(given), bounds=bounds).x
    return [round(float(w), 3) if g is None else g for w, g in zip(found, given, strict=True)]


def filled(given: Sequence[float | None]) -> Array:
    return np.array([usual if g is None else g for g, usual in zip(given, USUAL, strict=True)])


def decide(
    tree: Tree, chances: Array, prior: Array, correction: float, consistent: bool
) -> dict[str, Prediction]:
    """Each task's probabilities are corrected by its own prior, since each has its own F1."""

    def corrected(chances: Array, prior: Array) -> Array:
        lift = np.divide(1, prior**correction, out=np.zeros_like(prior), where=prior > 0)
        return np.asarray(chances * lift / (chances * lift).sum(axis=1, keepdims=True))

    predictions, allowed = {}, np.ones_like(chances)
    for name, under in tree.above.items():
        coarse = corrected(chances @ under, prior @ under)
        predictions[name] = Prediction(coarse.argmax(axis=1), coarse)
        if consistent:
            allowed *= under.T[coarse.argmax(axis=1)]
    fine = corrected(chances, prior)
    return predictions | {tree.finest.name: Prediction((fine + allowed).argmax(axis=1), fine)}
