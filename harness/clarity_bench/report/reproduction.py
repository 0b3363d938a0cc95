"""A run beside its reproduction: how far they agree, and what differed in their making."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.render.tables import Cell, Shown, Table
from clarity_bench.report.view import Report
from clarity_bench.store.handover import Original
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run

ROUNDING = 1e-6
"""Probabilities that were written as text come back within this."""


class Agreement(NamedTuple):
    """For one task. What can't be told is None."""

    original_f1: float | None
    macro_f1: float | None
    items: int
    same_labels: int | None
    largest_probability_gap: float | None
    changed_items: list[str] | None


class Difference(NamedTuple):
    kind: str
    """code, settings, libraries, hardware or data."""
    name: str
    original: str | None
    again: str | None


@dataclass(frozen=True)
class Reproduction(Report):
    title = "Reproduction"
    original: Original
    run: Run
    """The new one."""

    @cached_property
    def _before(self) -> Run | None:
        """The original's predictions with today's gold, if they are for the same items."""
        (record, items, _), new = self.original, self.run
        if items is None or record.inputs != new.record.inputs:
            return None
        if list(items.ids) != list(new.items.ids):
            return None
        tasks = [t for t, labels in new.record.labels.items() if record.labels.get(t) == labels]
        predictions = {task: items.predictions[task] for task in tasks}
        gold = {task: gold for task, gold in new.items.gold.items() if task in tasks}
        return Run(record, replace(new.items, predictions=predictions, gold=gold))

    @cached_property
    def _recorded(self) -> dict[str, tuple[float, str]]:
        """By task, the score and signature that the original came with."""
        record, items, stated = self.original
        if stated or items is None:
            return {task: (each.macro_f1, each.signature) for task, each in stated.items()}
        run = Run(record, items)
        return {task: (score.macro_f1, run.signature(task)) for task, score in run.scores.items()}

    @cached_property
    def agreement(self) -> dict[str, Agreement]:
        return {task: self._agreement(task) for task in self.run.record.labels}

    def _agreement(self, task: str) -> Agreement:
        before, run = self._before, self.run
        score = run.scores[task].macro_f1 if task in run.scores else None
        ids = np.array(run.items.ids)
        if before is None or task not in before.items.predictions:
            recorded = self._recorded[task][0] if task in self._recorded else None
            return Agreement(recorded, score, len(ids), None, None, None)
        old, new = before.items.predictions[task], run.items.predictions[task]
        changed, gap = ids[old.labels != new.labels].tolist(), None
        if old.probabilities is not None and new.probabilities is not None:
            gaps = np.abs(old.probabilities - new.probabilities)
            gap = float(np.nan_to_num(gaps, nan=1, posinf=1).max())
        rescored = before.scores[task].macro_f1 if task in before.scores else None
        return Agreement(rescored, score, len(ids), len(ids) - len(changed), gap, changed)

    @property
    def same_weights(self) -> bool | None:
        """Whether every fit saved the same files, bit for bit, if the record tells."""
        records = self.original.record, self.run.record
        old, new = ([fit.get("weights") for fit in record.fits] for record in records)
        return old == new if old and all(old) else None

    @property
    def verdict(self) -> str:
        """identical, same labels, same scores, different, or unknown."""
        each = self.agreement.values()
        if any(task.changed_items for task in each):
            return "different"
        if all(task.same_labels is not None for task in each):
            is_exact = all((task.largest_probability_gap or 0) <= ROUNDING for task in each)
            return "identical" if is_exact else "same labels"
        scores = [(task.original_f1, task.macro_f1) for task in each]
        gaps = [abs(old - new) for old, new in scores if old is not None and new is not None]
        if not gaps or self.original.record.inputs != self.run.record.inputs:
            return "unknown"
        return "same scores" if max(gaps) <= ROUNDING else "different"

    @cached_property
    def differences(self) -> list[Difference]:
        old, new = _making(self.original.record), _making(self.run.record)
        for task, (_, signature) in self._recorded.items():
            if task in self.run.scores:
                old["data", f"gold of {task}"] = _gold_digest(signature)
                new["data", f"gold of {task}"] = _gold_digest(self.run.signature(task))
        keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        return [Difference(*key, old.get(key), new.get(key)) for key in keys]

    def data(self) -> dict[str, Any]:
        record = self.original.record
        return {
            "name": record.name,
            "original": record.id,
            "benchmark": record.benchmark,
            "split": record.split,
            "verdict": self.verdict,
            "same_weights": self.same_weights,
            "tasks": {task: each._asdict() for task, each in self.agreement.items()},
            "differences": [each._asdict() for each in self.differences],
            "caveats": list(self._caveats()),
        }

    def tables(self) -> list[Table]:
        record = self.original.record
        title = f"{record.name} on {record.benchmark} {record.split}, fitted again"
        columns = ["task", "original F1", "F1 again", "difference", "same labels", "largest gap"]
        rows = [[task, *_cells(each)] for task, each in self.agreement.items()]
        notes = [VERDICTS[self.verdict]]
        if self.same_weights is not None and self.verdict != "identical":
            notes.append(f"The weights {'are the same' if self.same_weights else 'differ'}.")
        if any((each.largest_probability_gap or 0) > ROUNDING for each in self.agreement.values()):
            notes.append("The gap is between the two runs' probabilities of one label.")
        same = [kind for kind in KINDS if all(kind != each.kind for each in self.differences)]
        unchanged = [f"The same: {', '.join(same)}."] if same else []
        heading = "What differed" if self.differences else "Nothing differed in their making"
        return [
            Table(title, columns, rows, [*notes, *self._caveats()]),
            Table(heading, ["kind", "what", "original", "again"], self.differences, unchanged),
        ]

    def sheets(self) -> list[Table]:
        caveats = [[caveat] for caveat in self._caveats()]
        return self.tables() + ([Table("Caveats", ["caveat"], caveats)] if caveats else [])

    def _caveats(self) -> Iterator[str]:
        if self.original.items is None:
            yield "The record came without its predictions, so labels can't be compared."
        elif self._before is None:
            yield "The two runs are on different items, so their labels and scores don't compare."
        for task, (recorded, _) in self._recorded.items():
            found = self.agreement[task].original_f1 if task in self.agreement else None
            if found is not None and abs(found - recorded) > ROUNDING:
                yield (
                    f"The original came with {recorded:.3f} for {task}, but its predictions "
                    f"score {found:.3f} against the gold that is here."
                )
        yield from (f"The scores are {caveat}." for caveat in self.run.record.caveats)


KINDS = ("code", "settings", "libraries", "hardware", "data")
VERDICTS = {
    "identical": "Reproduced: the predictions are identical.",
    "same labels": "Reproduced: every label is the same, though the probabilities differ.",
    "same scores": "Reproduced: the scores are the same.",
    "different": "Not reproduced exactly: the results differ.",
    "unknown": "There is nothing to compare the new predictions with.",
}


def _making(record: Record) -> dict[tuple[str, str], str | None]:
    """All that went into a run, by its kind and its name."""
    machines = dict.fromkeys(str(fit["hardware"]) for fit in record.fits if "hardware" in fit)
    labels = "; ".join(f"{task}: {', '.join(each)}" for task, each in record.labels.items())
    return {
        ("code", "system"): record.code,
        ("code", "package"): record.package,
        ("settings", "run's name"): record.name,
        **{("settings", name): as_typed(value) for name, value in record.settings.items()},
        **{("libraries", name): version for name, version in record.versions.items()},
        ("hardware", "training"): " and ".join(machines) or None,
        ("hardware", "predicting"): record.hardware,
        ("data", "train"): record.train,
        ("data", "extra rows"): record.extra,
        ("data", "scored items"): record.inputs,
        ("data", "labels"): labels,
    }


def _gold_digest(signature: str) -> str:
    return signature.rpartition("|data:")[2].partition("|")[0].partition("-")[2]


def _cells(task: Agreement) -> list[Cell]:
    old, new, gap = task.original_f1, task.macro_f1, task.largest_probability_gap
    same = task.same_labels
    return [
        old,
        new,
        None if old is None or new is None else new - old,
        None if same is None else Shown(same, f"{same} of {task.items}"),
        None if gap is None else Shown(gap, f"{gap:.2g}" if gap > ROUNDING else "0"),
    ]
