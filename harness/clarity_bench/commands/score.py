"""`bench score`: score another tool's predictions, and keep them as a run."""

from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, digest
from clarity_bench.base.notices import say
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.predictions import PredictionFile
from clarity_bench.data.split import Indices
from clarity_bench.plugin.model import Prediction
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.items import Items
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def score(
    file: PathLike,
    split: str = "dev",
    *,
    task: str | None = None,
    column: str | None = None,
    name: str | None = None,
    allow_invalid: bool = False,
    workspace: Workspace | None = None,
) -> Run:
    """Score a prediction file.

    Args:
        file: Labels on lines, CSV, TSV, JSON, JSON Lines, or a zip of one of these.
        split: The split that was predicted.
        task: By default, each task whose labels the file holds.
        column: That of the predictions, if there are several.
        name: Store the predictions under this name, with those of any other task that it has.
        allow_invalid: Count an unknown label as a miss.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    benchmark = workspace.benchmark
    if split in HELD_OUT:
        raise BenchError(
            f"{split} is cut from train by each run. For predictions on all of train, such as "
            "out-of-fold ones, use --split train."
        )
    if name is not None and not name.strip():
        raise BenchError("The name is empty. Give --name some text.")
    data = workspace.split(split)
    labels = PredictionFile(Path(file), benchmark, data).labels(task, column, allow_invalid)
    if name is None and not labels.keys() & data.gold.keys():
        files = [benchmark.splits[split].gold_files.get(each) for each in labels]
        remedy = f" If you hold it, put {files[0]} in the data folder." if files[0] else ""
        raise BenchError(f"The file is valid, but {split} has no gold to score it with.{remedy}")
    for each, indices in labels.items():
        if invalid := int((indices < 0).sum()):
            say(f"{each}: {invalid} of {len(indices)} labels are invalid, and count as misses.")
    if name is None:
        return _as_run(Path(file).name, labels, split, workspace)
    with workspace.store.runs.lock(digest(name)):  # a team may send its two files at once
        return _store(name, labels, split, workspace)


def _store(name: str, labels: dict[str, Indices], split: str, workspace: Workspace) -> Run:
    catalogue, store = Catalogue(workspace), workspace.store
    slot = name, split, workspace.split(split).inputs_digest
    earlier = next((catalogue.read(r) for r in catalogue.newest if r.slot == slot), None)
    kept = {
        task: prediction.labels
        for task, prediction in (earlier.items.predictions.items() if earlier else ())
        if earlier and earlier.record.labels[task] == workspace.benchmark.task(task).labels
    }
    replaced = [task for task in kept if task in labels and (kept[task] != labels[task]).any()]
    run = _as_run(name, kept | labels, split, workspace)
    cached = run.id in store.runs
    record = Record.model_validate(store.runs.ensure(run.id, run.write))
    store.note_asked(record.recipe)
    if earlier and replaced:
        say(f"These replace the {' and '.join(replaced)} labels of {name}, run {earlier.id}.")
    elif earlier and earlier.record.labels.keys() == kept.keys() < record.labels.keys():
        store.runs.remove(earlier.id)  # the new run holds all that it did
    return Run(record, run.items, cached)


def _as_run(name: str, labels: dict[str, Indices], split: str, workspace: Workspace) -> Run:
    benchmark, data = workspace.benchmark, workspace.split(split)
    labels = {task: labels[task] for task in benchmark.tasks if task in labels}
    names = {task: benchmark.tasks[task].labels for task in labels}
    recipe = digest(name, names, {task: indices.tolist() for task, indices in labels.items()})
    record = Record(
        id=digest(recipe, benchmark.name, split, data.ids, data.inputs_digest)[:12],
        kind="imported",
        system=name,
        recipe=recipe,
        benchmark=benchmark.name,
        project=benchmark.project,
        split=split,
        inputs=data.inputs_digest,
        labels=names,
    )
    predictions = {task: Prediction(indices) for task, indices in labels.items()}
    return Run(record, Items.of(benchmark, data, predictions))
