"""`bench predict`: label a user's own file of questions and answers."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike
from clarity_bench.base.notices import say
from clarity_bench.commands.save import load
from clarity_bench.formats.reading import open_source
from clarity_bench.formats.writing import write_sheet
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
    force: bool = False,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> int:
    """Copy the file with labels and probabilities added, and give the number of its rows.

    Args:
        run: A stored run, its name or id, or a folder that `Fitted.save` wrote.
        file: A workbook, CSV, TSV, JSON, JSON Lines or Parquet.
        output: The copy, in the format that its name ends in; by default, stdout.
        question_column: If the file has another name for it.
        answer_column: If the file has another name for it.
        prefix: That of the added columns' names.
        force: Replace a file that isn't an earlier output.
        settings: Changes to settings that need no new fit, such as a threshold.
        device: auto, cpu, cuda, cuda:N or mps.
        workspace: The benchmark, the data and the store.
    """
    fitted = load(run, settings=settings, device=device, workspace=workspace)
    given = {"question": question_column, "answer": answer_column}
    choices = fitted.description.columns.choices() | {k: [v] for k, v in given.items() if v}
    target = None if output is None else Path(output)
    with open_source(Path(file)) as source, ExitStack() as stack:
        labeller, write = Labeller(fitted, source, choices, prefix), None
        stdout = sys.stdout
        with redirect_stdout(sys.stderr):  # what a plugin prints must not land in the file
            for rows, added in labeller.batches():
                with redirect_stdout(stdout):
                    write = write or stack.enter_context(
                        write_sheet(
                            target, list(added), beside=labeller.sheet, inputs=[file], force=force
                        )
                    )
                for row, *values in zip(rows, *added.values(), strict=True):
                    write(values, row)
    if not labeller.rows:
        raise BenchError(f"{file} has no rows under a header. Check that it is the right file.")
    used = "".join(f"; {count:,} {what}" for what, count in fitted.usage.items())
    say(f"{fitted.description.name} labelled {labeller.rows:,} rows{used}.")
    if labeller.empty:
        say(f"{labeller.empty:,} of them have an empty question or answer.")
    return labeller.rows
