"""`bench predict`: label a user's own transcript, or sheet of questions and answers."""

import sys
from collections.abc import Collection, Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import PathLike
from clarity_bench.base.notices import say
from clarity_bench.commands.save import load
from clarity_bench.data.declaration import Columns
from clarity_bench.data.documents import Choices, read_document
from clarity_bench.formats.destination import check_output, open_output
from clarity_bench.formats.reading import open_source
from clarity_bench.formats.writing import write_sheet
from clarity_bench.report.labelled import LabelledReport
from clarity_bench.report.pairing import Pairing
from clarity_bench.report.shares import SharesReport
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.fitted import Fitted
from clarity_bench.runs.labelling import Tally, label_entries, write_labelled
from clarity_bench.runs.recommended import recommended_run
from clarity_bench.runs.reliability import find_reliability
from clarity_bench.runs.sampling import Groups
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

PAGE_SUFFIXES = (".html", ".htm")


def label_file(
    file: PathLike,
    output: PathLike | None = None,
    *,
    run: str | PathLike | Run | None = None,
    speakers: Collection[str] = (),
    task: str | None = None,
    by: str | None = None,
    sample: PathLike | None = None,
    sample_size: int = 50,
    question_column: str | None = None,
    answer_column: str | None = None,
    prefix: str = "predicted",
    print_sheet: bool = False,
    force: bool = False,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> LabelledReport:
    """Label each question of a file, and give the report.

    Args:
        file: A transcript, or a sheet of questions and answers.
        output: A page if it ends in .html; otherwise the sheet, with the labels added.
        run: A stored run, its name or id, or a folder that `Fitted.save` wrote. By default, the
            benchmark's recommended system, which is fitted if need be.
        speakers: Those who answer in a transcript; by default, whoever seems to.
        task: The one whose labels are counted; by default, the first.
        by: A column, such as "speaker". Each of its values gets its own shares.
        sample: A sheet for the user to label. If there is none, a random sample is written there;
            otherwise its labels correct the shares.
        sample_size: The rows to draw from each group.
        question_column: If the file has another name for it.
        answer_column: If the file has another name for it.
        prefix: That of the added columns' names.
        print_sheet: Without `output`, a sheet of questions and answers goes to stdout.
        force: Replace an `output` that isn't an earlier one.
        settings: Changes to settings that need no new fit, such as a threshold.
        device: auto, cpu, cuda, cuda:N or mps.
        workspace: The benchmark, the data and the store.
    """
    workspace, target = workspace or Workspace(), Path(output) if output else None
    inputs = [Path(path) for path in (file, sample) if path]
    is_page = target is not None and target.suffix.lower() in PAGE_SUFFIXES
    if sample_size < 1:
        raise BenchError(f"A sample of {sample_size} has no rows. Give 1 or more.")
    in_use = [Path(path).resolve() for path in (file, output) if path]
    if sample and Path(sample).resolve() in in_use:
        raise BenchError(f"The sample needs a file of its own, and {sample} is in use. Rename it.")
    if target:
        check_output(target, ".html", inputs=inputs, force=force or not is_page)

    get_fitted = partial(load_or_recommended, run, settings, device, workspace)
    with open_source(Path(file)) as source:
        fitted = get_fitted() if run else None  # a faulty file is refused before any long fit
        columns = fitted.description.columns if fitted else workspace.benchmark.columns
        choices = _choices(columns, question_column, answer_column)
        document = read_document(source, choices, _names(speakers))
        column = document.column(by) if by else None
        fitted = fitted or get_fitted()
        tasks = {each.name: each for each in fitted.description.tasks}
        if (task := task or next(iter(tasks))) not in tasks:
            raise unknown("task", task, tasks)

        is_printed = print_sheet and not (target or document.exchanges)
        is_sheet = is_printed or (target is not None and not is_page)
        labelled = label_entries(fitted, document.entries)
        if is_sheet:
            labelled = write_labelled(labelled, document, prefix, target, inputs, force)
        keeps_items = bool(by or sample or document.exchanges) or not is_sheet
        tally, items = Tally(), []
        for item in labelled:
            tally.add(item)
            if keeps_items:
                items.append(item)

    shares = None
    if by or sample:
        groups = Groups(items, column, tasks[task])
        labels = _sample_labels(groups, Path(sample), sample_size) if sample else {}
        shares = SharesReport(by, groups, groups.shares(labels))
    reliability = find_reliability(fitted, task, workspace) if items else None
    lists_items = not (is_sheet or is_page or shares)
    report = LabelledReport(
        document,
        fitted.description,
        tasks[task],
        tally,
        items,
        reliability,
        shares,
        fitted.usage,
        lists_items,
    )
    if target and is_page:
        with open_output(target, ".html", inputs=inputs, force=force) as sink:
            sink.write(report.render("html").encode(errors="replace"))
    return report


def predict(
    run: str | PathLike | Run | None, file: PathLike, output: PathLike | None = None, **options: Any
) -> int:
    """`label_file`, with the sheet on stdout by default. It gives the number of rows."""
    report = label_file(file, output, run=run, print_sheet=True, **options)
    if report.lists_items:
        print(report)
    else:
        say(report.summary)
    return report.tally.rows


def pair_questions(
    file: PathLike,
    output: PathLike | None = None,
    *,
    speakers: Collection[str] = (),
    question_column: str | None = None,
    answer_column: str | None = None,
    force: bool = False,
    workspace: Workspace | None = None,
) -> Pairing:
    """The questions and answers that `label_file` would find, without any model.

    `output` gets them as a sheet, which can be corrected and then labelled.
    """
    columns = (workspace or Workspace()).benchmark.columns
    with open_source(Path(file)) as source:
        choices = _choices(columns, question_column, answer_column)
        document = read_document(source, choices, _names(speakers))
        entries = list(document.entries)
    if output:
        sheet = document.sheet
        with write_sheet(Path(output), [], beside=sheet, inputs=[file], force=force) as write:
            for entry in entries:
                write([], entry.row)
    return Pairing(document, entries)


def load_or_recommended(
    run: str | PathLike | Run | None,
    settings: Mapping[str, object] | None,
    device: str,
    workspace: Workspace,
) -> Fitted:
    with redirect_stdout(sys.stderr):  # what a plugin prints must not land in a printed sheet
        source = run or recommended_run(workspace, choose_device(device))
        return load(source, settings=settings, device=device, workspace=workspace)


def _choices(columns: Columns, question: str | None, answer: str | None) -> Choices:
    given = {"question": question, "answer": answer}
    return columns.choices() | {text: [name] for text, name in given.items() if name}


def _names(speakers: Collection[str]) -> Collection[str]:
    return [speakers] if isinstance(speakers, str) else speakers


def _sample_labels(groups: Groups, path: Path, size: int) -> dict[int, int]:
    task = groups.task
    if path.exists():
        if labels := groups.read_sample(path):
            return labels
    else:
        say(f"Drew {groups.write_sample(path, size):,} rows at random into {path}.")
    say(
        f"In {path}, fill in the column {task.name!r} from the top, and then repeat this command. "
        f"The labels are: {', '.join(task.labels)}."
    )
    return {}
