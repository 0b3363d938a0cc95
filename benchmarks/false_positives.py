"""How often the paired test finds a difference, in simulated splits of the size of dev.

    python benchmarks/false_positives.py [CASES]

Some items are hard for every system, some for one system, and some for one seed; rows that share
an answer are alike in all three. Each seed also has a skill of its own, and `luck` is its spread.
"""

import sys

import numpy as np
from tabulate import tabulate

import clarity_bench as cb
from clarity_bench.scoring.significance import paired_tests

ITEMS, ANSWERS = 308, 191
SHARES = {
    "3 classes": np.array([79, 206, 23]) / 308,
    "9 classes": np.array([1052, 706, 488, 386, 381, 79, 145, 119, 92]) / 3448,
}
SEEDS = [(1, 1), (2, 2), (3, 3), (5, 5), (1, 2), (1, 3), (1, 5)]


def simulate(rng, seeds, luck, lead=0.0, shares=SHARES["3 classes"]):
    """The scores of two systems' seeds. Without a `lead` for the first, they are equally good."""
    groups = np.concatenate([np.arange(ANSWERS), rng.integers(ANSWERS, size=ITEMS - ANSWERS)])

    def hardness():
        return (rng.normal(size=ANSWERS)[groups] + rng.normal(size=ITEMS)) / 2**0.5

    def labels():
        return rng.choice(len(shares), ITEMS, p=shares)

    def mixed(share, some, others):
        return np.where(rng.random(ITEMS) < share, some, others)

    gold, for_all = mixed(0.5, labels()[groups], labels()), hardness()

    def system(count, skill):
        for_system, guesses = hardness(), labels()
        for _ in range(count):
            hard = 0.75 * for_all + 0.45 * for_system + 0.48 * hardness()
            knows = hard < skill + luck * rng.normal()
            predicted = np.where(knows, gold, mixed(0.3, labels(), guesses))
            yield cb.Score([""] * len(shares), predicted, gold[:, None], groups)

    return [list(system(seeds[0], lead - 0.1)), list(system(seeds[1], -0.1))]


def share_found(cases, seeds, luck, lead=0.0, shares=SHARES["3 classes"], resamples=499):
    """The share of the cases with p of 0.05 or less.

    Each case has its own draws. So few of them err, and shared ones would shift every case alike.
    """
    rng = np.random.default_rng(0)
    tests = (
        paired_tests(simulate(rng, seeds, luck, lead, shares), resamples, random_state=case)[0]
        for case in range(1, cases + 1)
    )
    return np.mean([test.p_value <= 0.05 for test in tests])


def describe(luck, lead, shares):
    """The mean difference in macro-F1, and its deviation over a system's seeds."""
    rng = np.random.default_rng(0)
    simulated = [simulate(rng, (5, 5), luck, lead, shares) for _ in range(200)]
    f1 = np.array([[[seed.macro_f1 for seed in each] for each in case] for case in simulated])
    return (f1[:, 0] - f1[:, 1]).mean() if lead else 0.0, f1.var(axis=2, ddof=1).mean() ** 0.5


if __name__ == "__main__":
    cases = int(sys.argv[1]) if sys.argv[1:] else 2000
    rows = [
        [name, *describe(luck, lead, shares)]
        + [share_found(cases, seeds, luck, lead, shares) for seeds in SEEDS]
        for name, shares in SHARES.items()
        for luck, lead in [(0, 0), (0.15, 0), (0.3, 0), (0.1, 0.35)]
    ]
    columns = ["task", "true difference", "deviation of seeds", *(f"{a} v {b}" for a, b in SEEDS)]
    print(tabulate(rows, columns, floatfmt=".3f"))
