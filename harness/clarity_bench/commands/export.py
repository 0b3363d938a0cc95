"""`bench export`: write a run's labels as a submission to the shared task."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.base.files import PathLike
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.formats.archives import SUBMISSION
from clarity_bench.formats.destination import open_output
from clarity_bench.runs.reuse import on_split
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def export(
    run: str | Run,
    task: str,
    output: PathLike,
    split: str = "test",
    *,
    force: bool = False,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Run:
    """Write the zip, and give the run that it holds. It may predict, but never trains.

    Args:
        run: A stored run, or its name or id.
        task: Each task has its own submission.
        output: The zip to write.
        split: The split to submit.
        force: Replace a file that isn't a submission.
        device: Where the run's fits predict it, if they haven't yet.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    run = Catalogue(workspace).find(run, split)
    record = run.record
    if record.limit:
        raise BenchError(f"{run.name} is a limited run. Repeat it without --limit to export it.")
    if task not in record.labels:
        raise unknown(f"task of {run.name}", task, record.labels)
    if split in HELD_OUT:
        raise BenchError(f"{split} is a part of train, and has no submission. Use --split test.")
    run = on_split(run, split, workspace, device)
    labels = run.labels(task)
    if None in labels:
        raise BenchError(
            f"{run.name} has no valid label for item {run.items.ids[labels.index(None)]}, "
            "and a submission needs one for each item."
        )
    with (
        open_output(Path(output), ".zip", force=force, is_earlier_output=_is_submission) as sink,
        ZipFile(sink, "w", ZIP_DEFLATED) as archive,
    ):
        archive.writestr(SUBMISSION, "".join(f"{label}\n" for label in labels))
    return run


def _is_submission(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return archive.namelist() == [SUBMISSION]
    except BadZipFile:
        return False
