"""Paired tests of macro-F1 between systems on the same items, over all their seeds.

Each resample draws the answers, and the luck of each system's seeds. Drawing among the few seeds
that were run understates that luck, and finds too many differences. So it is drawn
from a normal distribution with their variance, and the sum is widened as in Welch's t-test.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.scoring.counts import FN, FP, TP
from clarity_bench.scoring.metrics import Score
from clarity_bench.scoring.resampling import RESAMPLES, bootstrap, interval, random_halves

TIE = 1e-12
CAUTION = 6
"""Found by simulation: it keeps two seeds at the level. See benchmarks/false_positives.py."""


class PairedTest(NamedTuple):
    a: int
    b: int
    difference: float
    """a's mean macro-F1 less b's."""
    ci95: tuple[float, float]
    """From a bootstrap over answers, the same for both, and over seeds."""
    p_value: float
    """Two-sided and uncorrected, from swapping a's and b's predictions for random answers."""


@dataclass(frozen=True)
class _Seeds:
    """The macro-F1 of each seed of a system."""

    observed: Array
    """[seeds]"""
    resampled: Array
    """[seeds, resamples]"""

    def __len__(self) -> int:
        return len(self.observed)

    @cached_property
    def resampled_mean(self) -> Array:
        return np.asarray(self.resampled.mean(axis=0))

    @cached_property
    def variance(self) -> float:
        return float(self.observed.var(ddof=1))

    @cached_property
    def variance_by_answers(self) -> float:
        """The part that is luck on single answers, which resampling those already covers."""
        return float((self.resampled - self.resampled_mean).var(axis=1).sum() / (len(self) - 1))


_Sources = Sequence[tuple[_Seeds, float]]
"""Sets of seeds whose variances, each times its factor, add up to that of a - b."""


def paired_tests(
    systems: Sequence[Score | Sequence[Score]],
    resamples: int = RESAMPLES,
    origins: Sequence[Hashable] | None = None,
    random_state: int = 0,
) -> list[PairedTest]:
    """A test for each pair. With one seed on both sides, it is the plain permutation test.

    Args:
        systems: For each, its score or those of its seeds.
        resamples: Of each test and interval.
        origins: Equal for systems whose seeds are the same trained models, in the same order.
        random_state: For the draws that stand for the luck of seeds.
    """
    by_system = [[each] if isinstance(each, Score) else each for each in systems]
    scores = [score for each in by_system for score in each]
    fractions, groups = np.stack(list(map(_fractions, scores)), axis=1), scores[0].groups
    starts = np.cumsum([len(each) for each in by_system])[:-1]

    drawn = _macro_f1(np.moveaxis(bootstrap(fractions, groups, resamples), 0, -1))
    observed = np.array([score.macro_f1 for score in scores])
    seeds = list(map(_Seeds, np.split(observed, starts), np.split(drawn, starts)))

    means = np.stack([each.mean(axis=1) for each in np.split(fractions, starts, axis=1)], axis=1)
    totals = means.sum(axis=0)[..., None]
    swapped = np.ascontiguousarray(np.moveaxis(random_halves(means, groups, resamples), 0, -1))

    tests = []
    for a, b in combinations(range(len(systems)), 2):
        difference = float(seeds[a].observed.mean() - seeds[b].observed.mean())
        shift = swapped[b] - swapped[a]
        null = _macro_f1(totals[a] + shift) - _macro_f1(totals[b] - shift)
        errors = seeds[a].resampled_mean - seeds[b].resampled_mean - difference
        is_matched = origins is not None and origins[a] == origins[b]
        if sources := _seed_sources(seeds[a], seeds[b], is_matched):
            rng = np.random.default_rng(random_state)
            freedom = _degrees_of_freedom(sources, float(null.var()))
            luck = rng.normal(scale=_added_variance(sources) ** 0.5, size=resamples)
            widening = np.sqrt(freedom / rng.chisquare(freedom, resamples))  # normal to Student's
            luck *= np.copysign(1, difference)  # so that b against a mirrors a against b
            null, errors = (null + luck) * widening, (errors + luck) * widening
        extreme = int(np.count_nonzero(np.abs(null) >= abs(difference) - TIE))
        p_value = (extreme + 1) / (resamples + 1)
        tests.append(PairedTest(a, b, difference, interval(difference + errors), p_value))
    return tests


def _seed_sources(a: _Seeds, b: _Seeds, is_matched: bool) -> _Sources:
    if len(a) == len(b) == 1:
        return []
    if len(a) == 1 or len(b) == 1:  # a lone seed is taken to vary as the other system's do
        several = max(a, b, key=len)
        return [(several, 1 + 1 / len(several))]
    if is_matched:
        return [(_Seeds(a.observed - b.observed, a.resampled - b.resampled), 1 / len(a))]
    return [(a, 1 / len(a)), (b, 1 / len(b))]


def _added_variance(sources: _Sources, scale: float = 1) -> float:
    """What the seeds add to the variance over answers, if theirs is `scale` times that observed."""
    return sum(
        max(0.0, scale * seeds.variance - seeds.variance_by_answers) * factor
        for seeds, factor in sources
    )


def _degrees_of_freedom(sources: _Sources, answer_variance: float) -> float:
    """Satterthwaite's, for answers and seeds together.

    A few seeds that happen to lie close would pass for a small and sure variance. So here, theirs
    is taken to be larger than it looks: the fewer they are, the larger.
    """
    parts = [(seeds.variance * factor, len(seeds) - 1) for seeds, factor in sources]
    doubt = max(sum(variance**2 / freedom for variance, freedom in parts), TIE**2)
    of_seeds = max(1.0, sum(variance for variance, _ in parts) ** 2 / doubt)
    scale = 1 + CAUTION / of_seeds**2
    total = answer_variance + _added_variance(sources, scale)
    return max(1.0, total**2 / (scale**2 * doubt))


def _fractions(score: Score) -> Array:
    """[items, 2, classes]: F1 is 2TP / (2TP + FP + FN), and both sides add up over items."""
    counts = score.counts[:, :, score.support > 0].astype(np.uint8)
    hits = 2 * counts[:, TP]
    return np.stack([hits, hits + counts[:, FP] + counts[:, FN]], axis=1)


def _macro_f1(fractions: Array) -> Array:
    """[..., resamples] from [..., 2, classes, resamples]. Over a denominator of 0 stands a 0."""
    numerators, denominators = np.moveaxis(fractions, -3, 0)
    return np.asarray((numerators / np.maximum(denominators, 1e-6)).mean(axis=-2))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    scaled = np.sort(p_values) * np.arange(len(order), 0, -1)
    return list(map(float, np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)]))
