"""From probabilities to the labels that have the highest expected macro-F1.

A label is right if any annotator gave it, and a wrong one counts as a miss of each that they gave.
A class's F1 is 2 hits / (2 hits + errors). One more item barely moves that, so each hit and each
error has a price, and the best label for an item is the one that earns the most on average.
"""

import numpy as np

from clarity_bench import Array

CONCENTRATION = 5.0
"""How far annotators are independent, given the probabilities. Two who labelled the same row of
QEvasion's train agreed 43% of the time, where independent ones would have agreed 32% of it."""
ROUNDS = 40


def chance_of_none(chances: Array, annotators: int) -> Array:
    """That no annotator gives a label of this probability, under a Dirichlet-multinomial."""
    in_turn = [(CONCENTRATION * (1 - chances) + n) / (CONCENTRATION + n) for n in range(annotators)]
    return np.asarray(np.prod(in_turn, axis=0))


def expected_counts(chances: Array, annotators: int) -> Array:
    """[items, chosen label, 2, classes]: the hits and the errors that each class can expect."""
    wrong, same = chance_of_none(chances, annotators)[:, :, None], np.eye(chances.shape[1])
    neither = chance_of_none(chances[:, :, None] + chances[:, None, :], annotators)
    errors = np.where(same, wrong, wrong - neither)
    return np.stack([same * (1 - wrong), errors], axis=2)


def earnings(counts: Array, prices: Array) -> Array:
    """[items, labels], from `expected_counts` and [2, classes] prices, or such for each item."""
    return np.asarray((counts * prices[..., None, :, :]).sum(axis=(2, 3)))


def fit_prices(chances: Array, annotators: int) -> Array:
    """[2, classes]: what a hit and an error add to each class's F1, among items like these.

    The prices depend on the choices, and the choices on the prices, so the two take turns. No gold
    is needed, only calibrated probabilities.
    """
    counts, items = expected_counts(chances, annotators), np.arange(len(chances))
    rates = counts.mean(axis=(0, 1))  # of a choice at random
    for turn in range(1, ROUNDS + 1):
        hits, errors = rates
        prices = 2 * np.stack([errors, -hits]) / (2 * hits + errors) ** 2
        chosen = earnings(counts, prices).argmax(axis=1)
        rates += (counts[items, chosen].mean(axis=0) - rates) / (turn + 1)
    return np.asarray(prices)
