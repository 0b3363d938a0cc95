"""The list of items: what its scripts need to know of some runs on the same items.

Whatever decides a count is worked out here, by the code that counts, and the scripts only filter.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from clarity_bench.data.split import Split
from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.diagnosis import COUNTING_RULE, confidence
from clarity_bench.report.entries import RunEntry
from clarity_bench.report.render.page import Part
from clarity_bench.report.slices import annotations, built_in_slices, usual_column_slices
from clarity_bench.scoring import diagnostics
from clarity_bench.scoring.diagnostics import Slices
from clarity_bench.scoring.significance import paired_tests
from clarity_bench.store.committed import Result
from clarity_bench.store.run import Run

ANNOTATED = "gold includes"


def explorer_part(
    entries: Sequence[RunEntry],
    tasks: Sequence[str],
    columns: Mapping[str, Slices],
    *,
    in_site: bool = False,
    opening: Mapping[str, str] = {},
) -> Part:
    """The items of some runs, to filter and to read.

    Args:
        entries: Runs on the same items, with the same labels.
        tasks: Those to show.
        columns: The slices of the declared columns.
        in_site: Whether each run has a page to link to, and each two are to be tested.
        opening: The state of the list where the address gives none.
    """
    runs = {entry: entry.run for entry in entries if entry.run}
    first, run = next(iter(runs.items()))
    described = {} if first.public else run.items.descriptive
    data = {
        "ids": run.items.ids,
        "texts": _texts(first),
        "about": [[name, cells] for name, cells in described.items() if any(cells)],
        "tasks": [
            _task(task, runs, columns) | {"tests": dict(_tests(task, runs)) if in_site else None}
            for task in tasks
        ],
        "runs": [_run(entry, run, tasks, in_site) for entry, run in runs.items()],
        "opening": opening,
    }
    context = {"data": data, "public": first.public, "in_site": in_site, "rule": COUNTING_RULE}
    return Part("items", context)


def pair_part(runs: Sequence[Run], tasks: Sequence[str], data: Split | None) -> Part:
    """The items of runs that were compared. It opens on those where the first two differ."""
    entries = {e.key: e for e in (RunEntry(Result.of(run), run, data) for run in runs)}
    opening = dict(zip(("run", "against"), entries, strict=False))
    columns = usual_column_slices(runs[0])
    return explorer_part(list(entries.values()), tasks, columns, opening=opening)


def _texts(entry: RunEntry) -> dict[str, Any] | None:
    """Each distinct text once, and for each item the places of its question, answer and turn."""
    if entry.public or entry.data is None:
        return None
    places: dict[str, int] = {}
    items = [
        [places.setdefault(text.strip(), len(places)) for text in example]
        for example in entry.data.examples
    ]
    return {"distinct": list(places), "items": items}


def _task(task: str, runs: Mapping[RunEntry, Run], columns: Mapping[str, Slices]) -> dict[str, Any]:
    labels = next(run.record.labels[task] for run in runs.values() if task in run.record.labels)
    found = {"name": task, "labels": labels, "slices": []}
    entry = next((entry for entry in runs if entry.shows_gold(task)), None)
    if entry is None:
        return found
    run = runs[entry]
    gold, votes = run.items.gold[task], annotations(run, task)
    annotated = {label: (gold == place).any(axis=1) for place, label in enumerate(labels)}
    slices = {**built_in_slices(run, task, entry.data), **columns, ANNOTATED: annotated}
    return found | {
        "gold": gold.tolist(),
        "annotators": None if votes is None else votes.tolist(),
        "slices": _listed(slices),
    }


def _run(entry: RunEntry, run: Run, tasks: Sequence[str], in_site: bool) -> dict[str, Any]:
    return {
        "key": entry.key,
        "name": entry.name,
        "origin": entry.origin,
        "page": entry.page if in_site else None,
        "settings": [[name, as_typed(value)] for name, value in entry.record.settings.items()],
        "caveats": entry.record.caveats,
        "tasks": [_predictions(entry, run, t) if t in run.record.labels else None for t in tasks],
    }


def _predictions(entry: RunEntry, run: Run, task: str) -> dict[str, Any]:
    labels, probabilities = run.items.predictions[task]
    found: dict[str, Any] = {"labels": labels.tolist(), "slices": []}
    if probabilities is not None:
        thousandths = np.nan_to_num(probabilities * 1000).round().astype(int)
        found["thousandths"] = thousandths.ravel().tolist()
    if figures := entry.scores.get(task):
        found["macroF1"] = figures["macro_f1"]
        found["classF1"] = [each["f1"] for each in figures["per_class"].values()]
    if entry.shows_gold(task):
        found["countedUnder"] = diagnostics.counted_under(run.scores[task]).tolist()
        bins = diagnostics.confidence_slices(confidence(run, task))
        found["slices"] = _listed({"confidence": bins})
    return found


def _listed(slices: Mapping[str, Slices]) -> list[dict[str, Any]]:
    return [
        {"name": f"{name}: {value}", "rows": np.flatnonzero(rows).tolist()}
        for name, each in slices.items()
        for value, rows in each.items()
    ]


def _tests(task: str, runs: Mapping[RunEntry, Run]) -> Iterator[tuple[str, list[float]]]:
    """By the keys of each two runs that compare: the interval of their difference, and p."""
    alike = defaultdict(list)
    for entry, run in runs.items():
        if task in run.scores:
            alike[run.signature(task)].append(entry)
    for entries in (each for each in alike.values() if len(each) > 1):
        for test in paired_tests([[runs[entry].scores[task]] for entry in entries]):
            figures = [round(value, 6) for value in (*test.ci95, test.p_value)]
            yield f"{entries[test.a].key} {entries[test.b].key}", figures
