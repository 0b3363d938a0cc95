"""How often a system's labels were right on rows that it wasn't trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.runs.fitted import Fitted
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.committed import committed_results, restore
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

SPLITS = ("cv", "validation", "dev")
"""The best source first."""
BAND_ROWS, MOST_BANDS = 40, 5


class Band(NamedTuple):
    """The held-out predictions of one label, within a range of confidence."""

    lowest: float
    highest: float
    right: int
    rows: int


@dataclass(frozen=True)
class Reliability:
    run: Run

    @cached_property
    def bands(self) -> dict[str, dict[str, list[Band]]]:
        """By task and label, from the least confident. Each has about as many rows."""
        found = {}
        for task, gold in self.run.items.gold.items():
            labels, probabilities = self.run.items.predictions[task]
            is_right = (gold == labels[:, None]).any(axis=1)
            confidence = np.ones(len(labels))
            if probabilities is not None:
                confidence = probabilities[np.arange(len(labels)), labels].astype(float).round(6)
            found[task] = {
                label: _bands(confidence[labels == index], is_right[labels == index])
                for index, label in enumerate(self.run.record.labels[task])
            }
        return found

    def band(self, task: str, label: str, confidence: float | None) -> Band | None:
        """That of the predictions like this one, unless none had so little confidence."""
        bands = self.bands.get(task, {}).get(label, [])
        reached = [band for band in bands if confidence is None or band.lowest <= confidence]
        return reached[-1] if reached else None


def _bands(confidence: Array, is_right: Array) -> list[Band]:
    if not len(confidence):
        return []
    count = min(MOST_BANDS, len(confidence) // BAND_ROWS)
    edges = np.quantile(confidence, [place / count for place in range(1, count)])
    places = np.searchsorted(edges, confidence, side="right")
    return [
        Band(
            float(confidence[rows].min()),
            float(confidence[rows].max()),
            int(is_right[rows].sum()),
            int(rows.sum()),
        )
        for rows in (places == place for place in np.unique(places))
    ]


def find_reliability(fitted: Fitted, task: str, workspace: Workspace) -> Reliability | None:
    """From a stored or committed run of the same name, code and training data."""

    def is_alike(record: Record, split: str) -> bool:
        return (record.lineage, record.split) == (lineage, split)

    lineage, catalogue, committed = fitted.lineage, Catalogue(workspace), committed_results()
    for split in SPLITS:
        runs = [catalogue.read(r) for r in catalogue.records if is_alike(r, split) and not r.repeat]
        for result in committed:
            record = result.record
            if not runs and is_alike(record, split) and _has_data(record, workspace):
                runs.append(restore(result, workspace))
        if runs and task in runs[-1].items.gold:
            return Reliability(runs[-1])
    return None


def _has_data(record: Record, workspace: Workspace) -> bool:
    """A committed run has no gold, so its own rows must be at hand."""
    if record.benchmark not in workspace.benchmarks:
        return False
    own = workspace.on(record.benchmark)
    train = own.at_hand("train")
    is_same = train is not None and train.digest == record.train
    return is_same and record.has_todays_items(own) and record.has_todays_labels(own)
