"""A product of experts: the prior, times each expert's ratio to it, to that expert's exponent."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from clarity_bench import Array, Outputs

USUAL = {"lexicon": 0.7, "probe": 0.5, "second_probe": 0.5, "encoder": 0.5}
"""Each expert's exponent, where no held-out rows say otherwise."""
PULL = 5.0
"""Towards the usual exponents: a normal prior with a deviation of about 0.3."""


def experts_in(outputs: Outputs) -> list[str]:
    return [name for name in USUAL if name in outputs]


def product(outputs: Outputs, exponents: Mapping[str, float | Array]) -> Array:
    """Log probabilities, from those of the prior and of each expert."""
    prior = outputs["prior"]
    evidence = sum(power * (outputs[name] - prior) for name, power in exponents.items())
    return np.asarray(log_softmax(prior + evidence, axis=1))


def fit_exponents(outputs: Outputs, labels: Array, given: Mapping[str, float]) -> dict[str, float]:
    """The most probable exponents, beside any that are given. Likelihood is steadier than F1."""
    names = experts_in(outputs)
    usual = np.array([USUAL[name] for name in names])

    def cost(powers: Array) -> float:
        found = product(outputs, dict(zip(names, powers, strict=True)))
        return float(PULL * np.square(powers - usual).sum() - log_likelihoods(found, labels).sum())

    bounds = [(given.get(name, 0), given.get(name)) for name in names]
    powers = minimize(cost, [given.get(name, USUAL[name]) for name in names], bounds=bounds).x
    return {n: given.get(n, round(float(p), 3)) for n, p in zip(names, powers, strict=True)}


def log_likelihoods(log_chances: Array, labels: Array) -> Array:
    return np.asarray(log_chances[np.arange(len(labels)), labels])
