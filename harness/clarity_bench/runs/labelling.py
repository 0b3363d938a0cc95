"""The columns that a fitted system adds to a user's file, one batch of rows at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import say
from clarity_bench.base.progress import LOG_SECONDS
from clarity_bench.data.split import Example, QuestionsByAnswer
from clarity_bench.formats import sheets
from clarity_bench.formats.reading import Source
from clarity_bench.formats.sheets import SheetRow
from clarity_bench.runs.fitted import Fitted

BATCH = 500


class _Deferred(Sequence[str]):
    """Texts that are looked up only if a system reads them."""

    def __init__(self, look_up: Callable[[], Sequence[str]]) -> None:
        self._look_up = look_up

    def __getitem__(self, place: Any) -> Any:
        return self._look_up()[place]

    def __len__(self) -> int:
        return len(self._look_up())


class Labeller:
    def __init__(self, fitted: Fitted, source: Source, choices: dict[str, list[str]], prefix: str):
        self.fitted, self.source, self.choices, self.prefix = fitted, source, choices, prefix
        self.sheet = source.sheet(chain(*choices.values()))
        self.rows = self.empty = 0
        self.logged = time.monotonic()

    def _texts(self, row: SheetRow) -> tuple[str, str, str]:
        question, answer, turn = map(row.cell, self._places)
        return question, answer, turn or question

    @cached_property
    def _places(self) -> tuple[int, int, int]:
        header, name = self.sheet.header, self.source.name
        question, answer = (
            sheets.require_column(
                header, self.choices[text], name, f"Name it with --{text}-column."
            )
            for text in ("question", "answer")
        )
        full = sheets.find_column(header, self.choices["full_question"], name)
        return question, answer, question if full is None else full

    @cached_property
    def _asked(self) -> QuestionsByAnswer:
        """From a pass of its own over the whole file, so that no batch's edge hides a question."""
        asked = QuestionsByAnswer()
        for row in self.source.sheet(chain(*self.choices.values())).rows:
            asked.add(*self._texts(row)[:2])
        return asked

    def _other_questions(self, question: str, answer: str) -> Sequence[str]:
        return self._asked.others(question, answer)

    def batches(self) -> Iterator[tuple[list[SheetRow], dict[str, list[Any]]]]:
        """Some rows, and the columns to add to them."""
        while rows := list(islice(self.sheet.rows, BATCH)):
            yield rows, self._columns(rows)

    def _columns(self, rows: list[SheetRow]) -> dict[str, list[Any]]:
        examples = [
            Example(q, answer, turn, _Deferred(partial(self._other_questions, q, answer)))
            for q, answer, turn in map(self._texts, rows)
        ]
        predictions = self.fitted.predict(examples)
        added = {}
        for task in self.fitted.description.tasks:
            labels, probabilities = predictions[task.name]
            name = f"{self.prefix}_{task.name}"
            added[name] = np.ma.array(np.array(task.labels)[labels], mask=labels < 0)
            if probabilities is not None:
                for label, each in zip(task.labels, probabilities.T.astype(float), strict=True):
                    added[f"{name}_{label}"] = np.ma.array(each.round(6), mask=labels < 0)
        if taken := added.keys() & set(self.sheet.header):
            raise BenchError(
                f"{self.source.name} has a column {min(taken)!r}. Choose another --prefix."
            )
        self.rows += len(examples)
        self.empty += sum(not (q.strip() and a.strip()) for q, a, _ in examples)
        if time.monotonic() - self.logged > LOG_SECONDS:
            self.logged = time.monotonic()
            say(f"{self.rows:,} rows so far.")
        return {name: column.tolist() for name, column in added.items()}
