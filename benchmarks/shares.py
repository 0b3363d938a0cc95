"""Whether the corrected shares' 95% intervals cover the gold share, and how wide they are.

    python benchmarks/shares.py taxonomy    # or any system with a run on cv

Each president's rows of train are a group, with their out-of-fold predictions. Each trial draws
a sample, takes its gold for the user's labels, and estimates the share of every label.
"""

import sys

import numpy as np
from tabulate import tabulate

import clarity_bench as cb
from clarity_bench.scoring.shares import corrected_shares
from clarity_bench.store.catalogue import Catalogue

SAMPLE_SIZES = (20, 50, 100, 200)
TRIALS = 2000


def simulate(probabilities: cb.Array, gold: cb.Array, count: int) -> tuple[cb.Array, float]:
    """Each label's coverage, and the mean width."""
    rng = np.random.default_rng(0)
    truth = np.bincount(gold, minlength=probabilities.shape[1]) / len(gold)
    samples = (rng.choice(len(gold), count, replace=False) for _ in range(TRIALS))
    found = np.array([corrected_shares(probabilities, rows, gold[rows]) for rows in samples])
    low, high = found[:, 1], found[:, 2]
    return ((low <= truth + 1e-12) & (truth - 1e-12 <= high)).mean(axis=0), (high - low).mean()


def main(system: str = "tfidf") -> None:
    run = Catalogue(cb.Workspace()).find(system, "cv", committed=True)
    if run.record.split != "cv":
        sys.exit(f"First run: bench run --system {system} --split cv")
    presidents = np.array(run.items.descriptive["president"])
    groups = [presidents == name for name in np.unique(presidents)]
    rows = []
    for task, (_, probabilities) in run.items.predictions.items():
        gold, blind = run.items.gold[task][:, 0], np.zeros_like(probabilities)
        for count in SAMPLE_SIZES:
            (covered, width), (covered_alone, alone) = (
                map(np.array, zip(*(simulate(p[g], gold[g], count) for g in groups), strict=True))
                for p in (probabilities, blind)
            )
            coverage = covered.mean(), covered.min(), covered.max(), covered_alone.mean()
            widths = width.mean(), alone.mean(), width.mean() / alone.mean()
            rows.append([task, count, *coverage, *widths])
    header = ["coverage", "least", "most", "alone", "width", "alone", "ratio"]
    print(f"{run.name}; least and most are over each president's labels; alone is the sample alone")
    print(tabulate(rows, ["task", "sample", *header], floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
