"""Per-item counts, from which scores, intervals and paired tests all follow."""

import numpy as np

from clarity_bench.base.arrays import Array

TP, FP, FN = range(3)


def membership(labels: Array, classes: int) -> Array:
    """[items, classes]: whether a class is among an item's labels. -1 is no label."""
    member = np.zeros((len(labels), classes + 1), dtype=bool)
    np.put_along_axis(member, labels.reshape(len(labels), -1), True, axis=1)
    return member[:, :classes]


def count(predicted: Array, gold: Array, classes: int) -> Array:
    """[items, 3, classes]: true positives, false positives and false negatives.

    A prediction is right if any annotator gave it. A miss charges a false negative to each of
    the item's gold labels, and a hit to none.
    """
    chosen, accepted = membership(predicted, classes), membership(gold, classes)
    hits = chosen & accepted
    missed = ~hits.any(axis=1, keepdims=True)
    return np.stack([hits, chosen & missed, accepted & missed], axis=1)


def ratio(top: Array, bottom: Array) -> Array:
    """A quotient that is 0 where its denominator is."""
    quotient: Array = np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
    return quotient


def f1(totals: Array) -> Array:
    """[..., classes] from summed counts of the shape [..., 3, classes]."""
    tp, fp, fn = np.moveaxis(totals, -2, 0)
    return ratio(2 * tp, 2 * tp + fp + fn)
