"""Paired tests between named runs, and what differs between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.boards import Board, ranked, run_row
from clarity_bench.report.leaderboard import Leaderboard
from clarity_bench.report.render.tables import Cell, Figure, Shown, Table, span
from clarity_bench.report.view import Report
from clarity_bench.scoring.significance import holm, paired_tests
from clarity_bench.store.committed import Result
from clarity_bench.store.run import Run

FLIPS_SHOWN = 40


@dataclass(frozen=True)
class Comparison(Report):
    title = "Paired comparison"
    runs: Sequence[Run]
    tasks: Sequence[str]
    resamples: int

    @cached_property
    def names(self) -> list[str]:
        """Each run's name, with its id where another has the same."""
        names = [run.name for run in self.runs]
        return [f"{r.name} ({r.id[:7]})" if names.count(r.name) > 1 else r.name for r in self.runs]

    @cached_property
    def pairs(self) -> list[dict[str, Any]]:
        return [pair for task in self.tasks for pair in self._pairs(task)]

    def _pairs(self, task: str) -> Iterator[dict[str, Any]]:
        scores = [run.scores[task] for run in self.runs]
        tests = paired_tests(scores, self.resamples)
        ids = np.array(self.runs[0].items.ids)
        for test, p_value in zip(tests, holm([test.p_value for test in tests]), strict=True):
            a, b = scores[test.a], scores[test.b]
            yield {
                "a": self.names[test.a],
                "b": self.names[test.b],
                "task": task,
                "difference": test.difference,
                "ci95": list(test.ci95),
                "p_value": p_value,
                "p_uncorrected": test.p_value,
                "class_differences": {c: a.per_class[c].f1 - b.per_class[c].f1 for c in a.labels},
                "only_a_right": ids[a.right & ~b.right].tolist(),
                "only_b_right": ids[b.right & ~a.right].tolist(),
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
            results = [Result(run.record, {task: run.scores[task].summary()}) for run in self.runs]
            rows = [
                replace(run_row([result], task), name=name)
                for result, name in zip(results, self.names, strict=True)
            ]
            place = first.record.benchmark, first.record.split, task, first.signature(task)
            boards.append(Board(*place, rows if first.record.limit else ranked(rows)))
        return Leaderboard(boards)

    @property
    def caveats(self) -> list[str]:
        notes = dict.fromkeys(caveat for run in self.runs for caveat in run.record.caveats)
        return [
            "This compares single seeds. It covers the choice of items, but not the luck of "
            "training, which can move F1 by 0.06: see `bench run --seeds`.",
            *(f"Some scores are {note}." for note in notes),
        ]

    def data(self) -> dict[str, Any]:
        extra = {"pairs": self.pairs, "settings": self.differing_settings, "caveats": self.caveats}
        return self.leaderboard.data() | extra

    def tables(self) -> list[Table]:
        return [*self.leaderboard.tables(), *self._details()]

    def sections(self) -> list[Table | Figure]:
        return [*self.leaderboard.sections(), *self._details()]

    def sheets(self) -> list[Table]:
        plain = ["a", "b", "task", "difference", "p_value", "p_uncorrected"]
        marks = "; ".join(dict.fromkeys(note for run in self.runs for note in run.record.caveats))
        rows = [[*(pair[name] for name in plain), *pair["ci95"], marks] for pair in self.pairs]
        return [Table(self.title, [*plain, "ci95_low", "ci95_high", "caveats"], rows)]

    def _details(self) -> Iterator[Table]:
        for task in self.tasks:
            yield self._tests(task)
            yield self._classes(task)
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
        numbers = range(1, len(self.runs) + 1)
        rows: list[list[Cell]] = [
            [
                a,
                b,
                pair["difference"],
                span(pair["ci95"]),
                Shown(pair["p_value"], f"{pair['p_value']:.4f}"),
                len(pair["only_a_right"]),
                len(pair["only_b_right"]),
                f"{pair['a']} against {pair['b']}",
            ]
            for pair, (a, b) in zip(pairs, combinations(numbers, 2), strict=True)
        ]
        holm_note = f", Holm-corrected for {len(pairs)} pairs" if len(pairs) > 1 else ""
        notes = [
            *(f"{number}: {name}" for number, name in zip(numbers, self.names, strict=True)),
            f"p is from {self.resamples:,} swaps of whole answers{holm_note}.",
            *self.caveats,
        ]
        for side in "ab" if len(pairs) == 1 else "":
            if ids := pairs[0][f"only_{side}_right"]:
                more = " and more (see --format json)" if len(ids) > FLIPS_SHOWN else ""
                notes.append(f"Only {side} is right on items {', '.join(ids[:FLIPS_SHOWN])}{more}.")
        columns = ["a", "b", "a - b", "95% interval", "p", "only a right", "only b right", "runs"]
        return Table(f"Paired tests for {task}", columns, rows, notes, wide=["runs"])

    def _classes(self, task: str) -> Table:
        labels = self.runs[0].record.labels[task]
        f1 = [[run.scores[task].per_class[label].f1 for label in labels] for run in self.runs]
        title = f"F1 of each {task} class"
        if len(self.runs) == 2:
            rows: list[list[Cell]] = [[c, a, b, a - b] for c, a, b in zip(labels, *f1, strict=True)]
            return Table(title, ["class", "a", "b", "a - b"], rows)
        numbers = list(map(str, range(1, len(labels) + 1)))
        key = ", ".join(f"{number} {label}" for number, label in zip(numbers, labels, strict=True))
        rows = [[name, *each] for name, each in zip(self.names, f1, strict=True)]
        return Table(title, ["run", *numbers], rows, [f"Classes: {key}."], digits=2)
