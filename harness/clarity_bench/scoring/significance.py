"""Paired tests of macro-F1 between systems on the same items."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.scoring.counts import FN, FP, TP
from clarity_bench.scoring.metrics import Score
from clarity_bench.scoring.resampling import RESAMPLES, bootstrap, halves, interval

TIE = 1e-12


class PairedTest(NamedTuple):
    a: int
    b: int
    difference: float
    """a's macro-F1 less b's."""
    ci95: tuple[float, float]
    """From a bootstrap over answers, the same for both."""
    p_value: float
    """Two-sided and uncorrected, from swapping a's and b's predictions for random answers."""


def paired_tests(scores: Sequence[Score], resamples: int = RESAMPLES) -> list[PairedTest]:
    """A test for each pair. The resampled sums are computed once for each system."""
    present, groups = scores[0].support > 0, scores[0].groups
    counts = np.stack([score.counts[:, :, present] for score in scores], axis=1).astype(np.uint8)
    # F1 is 2TP / (2TP + FP + FN), and both sides of that add up over items.
    hits = 2 * counts[:, :, TP]
    fractions = np.stack([hits, hits + counts[:, :, FP] + counts[:, :, FN]], axis=2)
    totals = fractions.sum(axis=0)[..., None]
    drawn, swapped = (
        np.ascontiguousarray(np.moveaxis(resample(fractions, groups, resamples), 0, -1))
        for resample in (bootstrap, halves)
    )
    spread = list(map(_macro_f1, drawn))
    tests = []
    for a, b in combinations(range(len(scores)), 2):
        difference = scores[a].macro_f1 - scores[b].macro_f1
        shift = swapped[b] - swapped[a]
        null = _macro_f1(totals[a] + shift) - _macro_f1(totals[b] - shift)
        extreme = int(np.count_nonzero(np.abs(null) >= abs(difference) - TIE))
        p_value = (extreme + 1) / (resamples + 1)
        tests.append(PairedTest(a, b, difference, interval(spread[a] - spread[b]), p_value))
    return tests


def _macro_f1(fractions: Array) -> Array:
    """[resamples] from [2, classes, resamples]. Over a denominator of 0 stands a 0."""
    return np.asarray((fractions[0] / np.maximum(fractions[1], 1)).mean(axis=0))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    scaled = np.sort(p_values) * np.arange(len(order), 0, -1)
    return list(map(float, np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)]))
