"""Label a user's questions and answers, one batch at a time."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import say
from clarity_bench.base.progress import LOG_SECONDS
from clarity_bench.data.documents import Document, Entry
from clarity_bench.formats.writing import write_sheet
from clarity_bench.runs.fitted import Fitted, explain, missing_text
from clarity_bench.store.record import Reading

BATCH = 500


class Verdict(NamedTuple):
    """What a system says of one entry, for one task."""

    label: str | None = None
    probabilities: dict[str, float] | None = None

    @property
    def confidence(self) -> float | None:
        return self.probabilities[self.label] if self.label and self.probabilities else None


class Labelled(NamedTuple):
    entry: Entry
    verdicts: dict[str, Verdict]
    """By task."""
    read: float | None
    """The share of the answer that was read, or None if there was nothing to judge."""

    @property
    def note(self) -> str | None:
        """Why it has no label, or why its label can't be taken as it is."""
        has_labels = all(verdict.label for verdict in self.verdicts.values())
        return explain(self.entry.example, has_labels, self.read)


@dataclass
class Tally:
    """What is kept of any number of rows."""

    rows: int = 0
    labels: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """By task and label."""
    read: Counter[float] = field(default_factory=Counter)
    """By the share of the answer that was read."""

    def add(self, item: Labelled) -> None:
        self.rows += 1
        if item.read is not None:
            self.read[item.read] += 1
            self.labels.update((task, verdict.label) for task, verdict in item.verdicts.items())

    @property
    def reading(self) -> Reading:
        return Reading.of(self.read)


def label_entries(fitted: Fitted, entries: Iterator[Entry]) -> Iterator[Labelled]:
    done, logged = 0, time.monotonic()
    while batch := list(islice(entries, BATCH)):
        with redirect_stdout(sys.stderr):  # what a plugin prints must not land in a printed sheet
            labelled = _label_batch(fitted, batch)
        yield from labelled
        done += len(batch)
        if time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            say(f"{done:,} rows so far.")


def _label_batch(fitted: Fitted, batch: Sequence[Entry]) -> list[Labelled]:
    tasks = fitted.description.tasks
    found = [Labelled(entry, {task.name: Verdict() for task in tasks}, None) for entry in batch]
    places = [place for place, entry in enumerate(batch) if not missing_text(entry.example)]
    if not places:
        return found
    examples = [batch[place].example for place in places]
    predictions = fitted.predict(examples)
    for place, read in zip(places, fitted.share_read(examples).tolist(), strict=True):
        found[place] = found[place]._replace(read=read)
    for task in tasks:
        labels, probabilities = predictions[task.name]
        rows = None if probabilities is None else probabilities.astype(float).round(6).tolist()
        for row, (place, label) in enumerate(zip(places, labels.tolist(), strict=True)):
            if label >= 0:
                by_label = dict(zip(task.labels, rows[row], strict=True)) if rows else None
                found[place].verdicts[task.name] = Verdict(task.labels[label], by_label)
    return found


def write_labelled(
    items: Iterator[Labelled],
    document: Document,
    prefix: str,
    output: Path | None,
    inputs: Sequence[Path],
    force: bool,
) -> Iterator[Labelled]:
    """Pass the items on, and meanwhile write their rows with our columns added."""
    head = []
    for item in items:  # only one with labels shows which tasks have probabilities
        head.append(item)
        if all(verdict.label for verdict in item.verdicts.values()):
            break
    columns = list(_added_cells(head[-1], prefix))
    if taken := set(columns).intersection(document.sheet.header):
        raise BenchError(f"{document.name} has a column {min(taken)!r}. Choose another --prefix.")
    with write_sheet(output, columns, beside=document.sheet, inputs=inputs, force=force) as write:
        for item in chain(head, items):
            write(list(map(_added_cells(item, prefix).get, columns)), item.entry.row)
            yield item


def _added_cells(item: Labelled, prefix: str) -> dict[str, object]:
    cells: dict[str, object] = {}
    for task, (label, probabilities) in item.verdicts.items():
        cells[f"{prefix}_{task}"] = label
        cells |= {f"{prefix}_{task}_{name}": p for name, p in (probabilities or {}).items()}
    return cells | {f"{prefix}_read": item.read, f"{prefix}_note": item.note or ""}
