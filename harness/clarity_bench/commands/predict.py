"""`bench predict`: label a user's own file of questions and answers."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path
from typing import Any

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, replacing
from clarity_bench.base.notices import printable, say
from clarity_bench.commands.save import load
from clarity_bench.formats.reading import is_parquet
from clarity_bench.formats.streams import copy_extended
from clarity_bench.runs.labelling import Labeller
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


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
    """Copy the file with labels and probabilities added, and give the number of its rows.

    Args:
        run: A stored run, its name or id, or a folder that `Fitted.save` wrote.
        file: CSV, TSV, JSON Lines or Parquet.
        output: The copy, in the same format; by default, stdout.
        question_column: If the file has another name for it.
        answer_column: If the file has another name for it.
        prefix: That of the added columns' names.
        settings: Changes to settings that need no new fit, such as a threshold.
        device: auto, cpu, cuda, cuda:N or mps.
        workspace: The benchmark, the data and the store.
    """
    source = Path(file)
    if output is None and is_parquet(source):
        raise BenchError("Parquet can't be printed. Name a file with -o.")
    endings = {Path(path).suffix.lower().replace(".txt", "") for path in (file, output or file)}
    if len(endings - {""}) > 1 or is_parquet(source) != is_parquet(Path(output or file)):
        raise BenchError(f"The output keeps the file's format. End its name in {source.suffix}.")
    fitted = load(run, settings=settings, device=device, workspace=workspace)
    given = {"question": question_column, "answer": answer_column}
    choices = fitted.description.columns.choices() | {k: [v] for k, v in given.items() if v}
    labeller = Labeller(fitted, source, choices, prefix)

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
