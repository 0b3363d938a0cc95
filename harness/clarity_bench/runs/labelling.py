"""Label a user's own file of questions and answers."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from clarity_bench.data import tables
from clarity_bench.data.files import is_parquet
from clarity_bench.data.split import Example
from clarity_bench.data.streams import Added, copy_extended
from clarity_bench.errors import BenchError
from clarity_bench.files import replacing
from clarity_bench.progress import LOG_SECONDS, printable, say
from clarity_bench.runs.fitted import Fitted, load
from clarity_bench.runs.record import Run
from clarity_bench.runs.workspace import PathLike, Workspace


def predict(
    run: str | PathLike | Run,
    file: PathLike,
    output: PathLike | None = None,
    *,
    question_column: str | None = None,
    answer_column: str | None = None,
    prefix: str = "predicted",
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> int:
    """Copy the file with labels and probabilities added, to `output` or stdout. Give its rows."""
    source = Path(file)
    if output is None and is_parquet(source):
        raise BenchError("Parquet can't be printed. Name a file with -o.")
    endings = {Path(path).suffix.lower().replace(".txt", "") for path in (file, output or file)}
    if len(endings - {""}) > 1 or is_parquet(source) != is_parquet(Path(output or file)):
        raise BenchError(f"The output keeps the file's format. End its name in {source.suffix}.")
    fitted = load(run, settings=settings, device=device, workspace=workspace)
    given = {"question": question_column, "answer": answer_column}
    choices = fitted.description.columns.choices() | {k: [v] for k, v in given.items() if v}
    labeller = _Labeller(fitted, str(source), choices, prefix)

    def copy(sink: Any) -> None:
        with redirect_stdout(sys.stderr):  # what a plugin prints must not land in the file
            copy_extended(source, sink, list(chain(*choices.values())), labeller)
        if not labeller.rows:
            raise BenchError(
                f"{source} has no rows under a header. Check that it is the right file."
            )

    if output is None:
        copy(_Terminal() if sys.stdout.isatty() else sys.stdout.buffer)
    else:
        with replacing(Path(output)) as draft, draft.open("wb") as sink:
            copy(sink)
    used = "".join(f"; {count:,} {what}" for what, count in fitted.usage.items())
    say(f"{fitted.description.name} labelled {labeller.rows:,} rows{used}.")
    if labeller.empty:
        say(f"{labeller.empty:,} of them have an empty question or answer.")
    return labeller.rows


class _Terminal:
    """Shows a file's text without the characters that would steer a terminal."""

    def __init__(self) -> None:
        self.screen = sys.stdout

    def write(self, data: bytes) -> None:
        self.screen.write("\t".join(map(printable, data.decode().split("\t"))))


class _Labeller:
    def __init__(self, fitted: Fitted, name: str, choices: dict[str, list[str]], prefix: str):
        self.fitted, self.name, self.choices, self.prefix = fitted, name, choices, prefix
        self.rows = self.empty = 0
        self.logged = time.monotonic()

    def __call__(self, header: list[str], column: Callable[[int], list[str]]) -> Added:
        questions, answers = (
            column(
                tables.require_column(
                    header, self.choices[text], self.name, f"Name it with --{text}-column."
                )
            )
            for text in ("question", "answer")
        )
        full = tables.find_column(header, self.choices["full_question"], self.name)
        turns = questions if full is None else column(full)
        examples = [
            Example(q, a, t or q) for q, a, t in zip(questions, answers, turns, strict=True)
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
            raise BenchError(f"{self.name} has a column {min(taken)!r}. Choose another --prefix.")
        self.rows += len(examples)
        self.empty += sum(not (q.strip() and a.strip()) for q, a, _ in examples)
        if time.monotonic() - self.logged > LOG_SECONDS:
            self.logged = time.monotonic()
            say(f"{self.rows:,} rows so far.")
        return added
