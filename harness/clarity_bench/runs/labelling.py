"""The columns that a fitted system adds to a user's file, one batch of rows at a time."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import say
from clarity_bench.base.progress import LOG_SECONDS
from clarity_bench.data.split import Example, QuestionsByAnswer
from clarity_bench.formats import sheets
from clarity_bench.formats.streams import Added, copy_extended
from clarity_bench.runs.fitted import Fitted

Column = Callable[[int], list[str]]


class _Deferred(Sequence[str]):
    """Texts that are looked up only if a system reads them."""

    def __init__(self, look_up: Callable[[], Sequence[str]]) -> None:
        self._look_up = look_up

    def __getitem__(self, place: Any) -> Any:
        return self._look_up()[place]

    def __len__(self) -> int:
        return len(self._look_up())


class Labeller:
    def __init__(self, fitted: Fitted, file: Path, choices: dict[str, list[str]], prefix: str):
        self.fitted, self.file, self.choices, self.prefix = fitted, file, choices, prefix
        self.rows = self.empty = 0
        self.logged = time.monotonic()

    def _texts(self, header: list[str], column: Column) -> list[tuple[str, str, str]]:
        name = str(self.file)
        questions, answers = (
            column(
                sheets.require_column(
                    header, self.choices[text], name, f"Name it with --{text}-column."
                )
            )
            for text in ("question", "answer")
        )
        full = sheets.find_column(header, self.choices["full_question"], name)
        turns = questions if full is None else column(full)
        return [(q, a, turn or q) for q, a, turn in zip(questions, answers, turns, strict=True)]

    @cached_property
    def _asked(self) -> QuestionsByAnswer:
        """From a pass of its own over the whole file, so that no batch's edge hides a question."""
        if not self.file.is_file():
            raise BenchError(f"This system reads {self.file} twice. Name a file, not a pipe.")
        asked = QuestionsByAnswer()

        def collect(header: list[str], column: Column) -> Added:
            for question, answer, _ in self._texts(header, column):
                asked.add(question, answer)
            return {}

        with Path(os.devnull).open("wb") as nowhere:
            copy_extended(self.file, nowhere, list(chain(*self.choices.values())), collect)
        return asked

    def _other_questions(self, question: str, answer: str) -> Sequence[str]:
        return self._asked.others(question, answer)

    def __call__(self, header: list[str], column: Column) -> Added:
        examples = [
            Example(q, answer, turn, _Deferred(partial(self._other_questions, q, answer)))
            for q, answer, turn in self._texts(header, column)
        ]
        predictions = self.fitted.predict(examples)
        added: Added = {}
        for task in self.fitted.description.tasks:
            labels, probabilities = predictions[task.name]
            name = f"{self.prefix}_{task.name}"
            added[name] = np.ma.array(np.array(task.labels)[labels], mask=labels < 0)
            if probabilities is not None:
                for label, each in zip(task.labels, probabilities.T.astype(float), strict=True):
                    added[f"{name}_{label}"] = np.ma.array(each.round(6), mask=labels < 0)
        if taken := added.keys() & set(header):
            raise BenchError(f"{self.file} has a column {min(taken)!r}. Choose another --prefix.")
        self.rows += len(examples)
        self.empty += sum(not (q.strip() and a.strip()) for q, a, _ in examples)
        if time.monotonic() - self.logged > LOG_SECONDS:
            self.logged = time.monotonic()
            say(f"{self.rows:,} rows so far.")
        return added
