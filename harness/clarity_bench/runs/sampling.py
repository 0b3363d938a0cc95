"""The random sample that a user labels, and each group's shares with it and without."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import digest
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import Task
from clarity_bench.data.split import composed
from clarity_bench.formats import sheets
from clarity_bench.formats.reading import open_source
from clarity_bench.formats.writing import write_sheet
from clarity_bench.runs.labelling import Labelled
from clarity_bench.scoring.shares import Shares, corrected_shares

COMPARED_LETTERS = 200
"""A spreadsheet may change a text's spaces and signs, or cut it, so only its start is compared."""


class GroupShares(NamedTuple):
    name: str
    rows: int
    predicted: list[float]
    """For each label, the share of the rows that the model gave it to."""
    labelled: int
    corrected: Shares | None


@dataclass(frozen=True)
class Groups:
    """The rows that have a question and an answer, by the value of one column."""

    items: Sequence[Labelled]
    column: int | None
    task: Task

    @cached_property
    def members(self) -> dict[str, list[int]]:
        """By name, the positions of a group's rows in a fixed random order: that of the draw."""
        groups: dict[str, list[int]] = {}
        for place in sorted(range(len(self.items)), key=digest):
            if self.items[place].read is not None:
                groups.setdefault(self.name_of(self.items[place]), []).append(place)
        return {name: groups[name] for name in sorted(groups, key=str.casefold)}

    def name_of(self, item: Labelled) -> str:
        if self.column is None:
            return "all"
        return " ".join(item.entry.row.cell(self.column).split()) or "(blank)"

    def write_sample(self, path: Path, size: int) -> int:
        """The groups take turns, so that a user who stops early has a sample of each.

        It leaves out the model's labels, which would sway the user's.
        """
        turns = zip_longest(*(places[:size] for places in self.members.values()))
        drawn = [place for place in chain(*turns) if place is not None]
        columns = ["row", "full_question", "question", "answer", self.task.name]
        with write_sheet(path, columns) as write:
            for place in drawn:
                question, answer, turn = self.items[place].entry.example
                write([place + 1, turn, question, answer, None])
        return len(drawn)

    def read_sample(self, path: Path) -> dict[int, int]:
        """The user's labels by position, for as many rows as have one."""
        columns = ["row", "question", "answer", self.task.name]
        labels: dict[int, int] = {}
        again = "Name a new file with --sample to draw again."
        with open_source(path) as source:
            sheet = source.sheet(columns)
            places = [sheets.require_column(sheet.header, [c], source.name, again) for c in columns]
            for row in sheet.rows:
                number, question, answer, text = map(row.cell, places)
                if not text.strip():
                    continue
                where = f"{source.name}, line {row.line}"
                if (place := self._find(number, question, answer)) is None:
                    raise BenchError(
                        f"{where} isn't that row of the labelled file: row {number[:20]!r} has "
                        f"other text, or doesn't exist. {again}"
                    )
                if (label := self.task.index(text)) is None:
                    raise BenchError(f"{where}: {unknown('label', text, self.task.labels)}")
                if labels.setdefault(place, label) != label:
                    raise BenchError(f"{where} gives row {number} a second label. Keep one.")
        return labels

    def _find(self, number: str, *texts: str) -> int | None:
        def letters(text: str) -> str:
            return re.sub(r"\W", "", composed(text))[:COMPARED_LETTERS]

        try:
            place = int(float(number)) - 1
        except (ValueError, OverflowError):
            return None
        if not 0 <= place < len(self.items):
            return None
        own = self.items[place].entry.example[:2]
        return place if list(map(letters, own)) == list(map(letters, texts)) else None

    def shares(self, labels: Mapping[int, int]) -> list[GroupShares]:
        return [self._shares(name, places, labels) for name, places in self.members.items()]

    def _shares(self, name: str, places: list[int], labels: Mapping[int, int]) -> GroupShares:
        verdicts = [self.items[place].verdicts[self.task.name] for place in places]
        counts = Counter(verdict.label for verdict in verdicts)
        predicted = [counts[label] / len(places) for label in self.task.labels]
        sampled = [row for row, place in enumerate(places) if place in labels]
        if not sampled:
            return GroupShares(name, len(places), predicted, 0, None)
        if skipped := sampled[-1] + 1 - len(sampled):
            warn(
                f"The sample of {name} skips {skipped:,} rows of the draw. If they differ from "
                "the rest, such as by being harder, its interval is wrong. Label from the top."
            )
        chances = [verdict.probabilities or {verdict.label or "": 1.0} for verdict in verdicts]
        table = np.array([[each.get(label, 0.0) for label in self.task.labels] for each in chances])
        truth = np.array([labels[places[row]] for row in sampled])
        corrected = corrected_shares(table, np.array(sampled), truth)
        return GroupShares(name, len(places), predicted, len(sampled), corrected)
