"""Paired tests between named systems, and what differs between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.data.split import Split
from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.boards import Board, ranked, run_row
from clarity_bench.report.explorer import pair_part
from clarity_bench.report.leaderboard import Leaderboard
from clarity_bench.report.render.page import Part, Section
from clarity_bench.report.render.picture import Plot
from clarity_bench.report.render.tables import Cell, Shown, Table, span
from clarity_bench.report.view import Report
from clarity_bench.scoring.significance import PairedTest, holm, paired_tests
from clarity_bench.store.committed import Result
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run

FLIPS_SHOWN = 40
CLASSES_BY_NAME = 4
"""More classes than this don't fit side by side in a terminal."""
Seeds = Sequence[Run]
"""The runs of one system, which differ only in their seeds."""


def compare_seeds(systems: Sequence[Seeds], task: str, resamples: int) -> list[PairedTest]:
    """A test for each pair. Two systems that decode the same fits are paired seed by seed."""
    origins = [
        tuple(tuple(fit["key"] for fit in run.record.fits) or run.id for run in seeds)
        for seeds in systems
    ]
    scores = [[run.scores[task] for run in seeds] for seeds in systems]
    return paired_tests(scores, resamples, origins)


def distinct_names(records: Sequence[Record]) -> list[str]:
    """Each run's name, with its id where another has the same."""
    names = [record.name for record in records]
    return [f"{r.name} ({r.id[:7]})" if names.count(r.name) > 1 else r.name for r in records]


@dataclass(frozen=True)
class Comparison(Report):
    title = "Paired comparison"
    systems: Sequence[Seeds]
    tasks: Sequence[str]
    resamples: int
    texts: Split | None = None
    """The items' text, if that is at hand."""

    @cached_property
    def runs(self) -> list[Run]:
        """The first seed of each system."""
        return [seeds[0] for seeds in self.systems]

    @property
    def _has_seeds(self) -> bool:
        return any(len(seeds) > 1 for seeds in self.systems)

    @cached_property
    def names(self) -> list[str]:
        return distinct_names([run.record for run in self.runs])

    @cached_property
    def pairs(self) -> list[dict[str, Any]]:
        return [pair for task in self.tasks for pair in self._pairs(task)]

    def _pairs(self, task: str) -> Iterator[dict[str, Any]]:
        tests = compare_seeds(self.systems, task, self.resamples)
        ids = np.array(self.runs[0].items.ids)
        f1 = [_class_f1(seeds, task) for seeds in self.systems]
        right = [_mostly_right(seeds, task) for seeds in self.systems]
        for test, p_value in zip(tests, holm([test.p_value for test in tests]), strict=True):
            a, b = test.a, test.b
            yield {
                "a": self.names[a],
                "b": self.names[b],
                "task": task,
                "seeds": [len(self.systems[a]), len(self.systems[b])],
                "difference": test.difference,
                "ci95": list(test.ci95),
                "p_value": p_value,
                "p_uncorrected": test.p_value,
                "class_differences": {label: f1[a][label] - f1[b][label] for label in f1[a]},
                "only_a_right": ids[right[a] & ~right[b]].tolist(),
                "only_b_right": ids[right[b] & ~right[a]].tolist(),
            }

    @cached_property
    def differing_settings(self) -> dict[str, list[Any]]:
        """Each run's value of the settings that aren't the same in all the runs that have them."""
        each = [run.record.settings for run in self.runs]
        names = dict.fromkeys(name for settings in each for name in settings)
        return {
            name: [as_typed(settings[name]) if name in settings else None for settings in each]
            for name in names
            if len({as_typed(settings[name]) for settings in each if name in settings}) > 1
        }

    @cached_property
    def leaderboard(self) -> Leaderboard:
        first, boards = self.runs[0], []
        for task in self.tasks:
            rows = []
            for seeds, name in zip(self.systems, self.names, strict=True):
                rows.append(replace(run_row(_results(seeds, task), task), name=name))
            place = first.record.benchmark, first.record.split, task, first.signature(task)
            boards.append(Board(*place, rows if first.record.limit else ranked(rows)))
        return Leaderboard(boards)

    @cached_property
    def _run_caveats(self) -> list[str]:
        runs = (run for seeds in self.systems for run in seeds)
        return list(dict.fromkeys(caveat for run in runs for caveat in run.record.caveats))

    @property
    def caveats(self) -> list[str]:
        named = zip(self.names, self.systems, strict=True)
        lone = [name for name, seeds in named if len(seeds) == 1]
        notes = []
        if len(lone) == len(self.systems):
            notes.append(
                "This compares single seeds. It covers the choice of items, but not the luck of "
                "training. To cover both, run each system with `bench run --seeds 3`."
            )
        elif lone:
            notes.append(
                f"Only one seed of {', '.join(lone)} is here. Against a system with several, it "
                "is taken to vary as much as that one."
            )
            if len(lone) > 1:
                notes.append("A test of two single seeds doesn't cover the luck of training.")
        return [*notes, *(f"Some scores are {caveat}." for caveat in self._run_caveats)]

    def data(self) -> dict[str, Any]:
        extra = {"pairs": self.pairs, "settings": self.differing_settings, "caveats": self.caveats}
        return self.leaderboard.data() | extra

    def tables(self) -> list[Table]:
        tables = self.leaderboard.tables()
        for task in self.tasks:
            tables += [self._tests(task), _with_short_headings(self._classes(task))]
        return [*tables, *self._settings()]

    def sections(self) -> list[Section]:
        items = pair_part(self.runs, self.tasks, self.texts)
        sections = self.leaderboard.sections()
        for task in self.tasks:
            tables = [self._tests(task), self._classes(task)]
            sections.append(Part("task-tables", {"task": task, "tables": tables}))
        sections += self._settings()
        if self._has_seeds:
            sections.append(Table("Seeds", [], [], ["The items below show each first seed."]))
        return [*sections, items]

    def plots(self) -> dict[str, list[Plot]]:
        return self.leaderboard.plots()

    def sheets(self) -> list[Table]:
        plain = ["a", "b", "task", "difference", "p_value", "p_uncorrected"]
        marks = "; ".join(self._run_caveats)
        rows = [[*(pair[name] for name in plain), *pair["ci95"], marks] for pair in self.pairs]
        return [Table(self.title, [*plain, "ci95_low", "ci95_high", "caveats"], rows)]

    def _settings(self) -> Iterator[Table]:
        settings = self.differing_settings
        if settings and len(self.runs) == 2:
            rows = [[name, *values] for name, values in settings.items()]
            yield Table("Settings that differ", ["setting", *self.names], rows)
        elif settings:
            rows = [
                [name, ", ".join(f"{k}={v[n]}" for k, v in settings.items() if v[n] is not None)]
                for n, name in enumerate(self.names)
            ]
            yield Table("Settings that differ", ["run", "settings"], rows)

    def _tests(self, task: str) -> Table:
        pairs = [pair for pair in self.pairs if pair["task"] == task]
        rows: list[list[Cell]] = [
            [
                pair["a"],
                pair["b"],
                pair["difference"],
                span(pair["ci95"]),
                Shown(pair["p_value"], f"{pair['p_value']:.4f}"),
                len(pair["only_a_right"]),
                len(pair["only_b_right"]),
            ]
            for pair in pairs
        ]
        drawn = "whole answers and of seeds" if self._has_seeds else "whole answers"
        corrected = f", Holm-corrected for {len(pairs)} pairs" if len(pairs) > 1 else ""
        notes = [f"p is from {self.resamples:,} resamples of {drawn}{corrected}.", *self.caveats]
        if self._has_seeds:
            notes.append("A system is right on an item if more than half of its seeds are.")
        for side in "ab" if len(pairs) == 1 else "":
            if ids := pairs[0][f"only_{side}_right"]:
                more = " and more (see --format json)" if len(ids) > FLIPS_SHOWN else ""
                listed = ", ".join(ids[:FLIPS_SHOWN])
                notes.append(f"Only {pairs[0][side]} is right on items {listed}{more}.")
        flips = ["only a right", "only b right"]
        columns = ["a", "b", "a - b", "95% interval", "p", *flips]
        return Table(f"Paired tests for {task}", columns, rows, notes, wide=flips)

    def _classes(self, task: str) -> Table:
        f1 = [_class_f1(seeds, task) for seeds in self.systems]
        title, labels = f"F1 of each {task} class", list(f1[0])
        if len(f1) == 2:
            a, b = f1
            rows: list[list[Cell]] = [[c, a[c], b[c], a[c] - b[c]] for c in labels]
            return Table(title, ["class", *self.names, "difference"], rows)
        rows = [[name, *each.values()] for name, each in zip(self.names, f1, strict=True)]
        return Table(title, ["system", *labels], rows, digits=2)


def _with_short_headings(table: Table) -> Table:
    """Where classes head the columns and are many, they get numbers and a key."""
    first, *labels = table.columns
    if len(labels) <= CLASSES_BY_NAME:
        return table
    short = [f"c{number}" for number in range(1, len(labels) + 1)]
    key = ", ".join(f"{column} {label}" for column, label in zip(short, labels, strict=True))
    return replace(table, columns=[first, *short], notes=[f"Classes: {key}."])


def _results(seeds: Seeds, task: str) -> list[Result]:
    """Several seeds show their deviation, so none needs its interval, which is slow."""
    if len(seeds) == 1:
        return [Result(seeds[0].record, {task: seeds[0].scores[task].summary()}, seeds[0].folder)]
    return [
        Result(r.record, {task: {"macro_f1": r.scores[task].macro_f1}}, r.folder) for r in seeds
    ]


def _class_f1(seeds: Seeds, task: str) -> dict[str, float]:
    each = [run.scores[task].per_class for run in seeds]
    return {label: fmean(classes[label].f1 for classes in each) for label in each[0]}


def _mostly_right(seeds: Seeds, task: str) -> Array:
    return np.asarray(np.mean([run.scores[task].right for run in seeds], axis=0) > 0.5)
