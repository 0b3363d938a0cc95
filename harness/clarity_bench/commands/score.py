"""`bench score`: score another tool's predictions, and keep them as a run."""

from dataclasses import dataclass, field
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, digest
from clarity_bench.base.notices import say, warn
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.placement import beats_chance
from clarity_bench.data.predictions import PredictionFile
from clarity_bench.data.split import Indices, Split
from clarity_bench.plugin.model import Prediction
from clarity_bench.store.items import Items
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


@dataclass(frozen=True, eq=False)
class ScoredFile(Run):
    columns: dict[str, str] = field(default_factory=dict)
    """For each task that the file holds, the column that was scored."""


def score(
    file: PathLike,
    split: str = "dev",
    *,
    task: str | None = None,
    column: str | None = None,
    name: str | None = None,
    allow_invalid: bool = False,
    partial: bool = False,
    workspace: Workspace | None = None,
) -> ScoredFile:
    """Score a prediction file.

    Args:
        file: Labels on lines, a workbook, CSV, TSV, JSON, JSON Lines, or Parquet; it may be zipped.
        split: The split that was predicted.
        task: By default, each task whose labels the file holds.
        column: That of the predictions, if there are several.
        name: Store the predictions under this name, with those of any other task that it has.
        allow_invalid: Count an unknown label as a miss.
        partial: Score the items that the file has, if not all. Such a run is never ranked.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    benchmark = workspace.benchmark
    if split in HELD_OUT:
        raise BenchError(
            f"{split} is cut from train by each run. For predictions on train, use --split train, "
            "with --partial if they are for a part of it."
        )
    if name is not None and not name.strip():
        raise BenchError("The name is empty. Give --name some text.")
    found = PredictionFile(Path(file), benchmark, workspace.split(split), partial)
    places = found.columns(task, column)
    labels = {t: found.labels(benchmark.task(t), at, allow_invalid) for t, at in places.items()}
    data = found.items
    if name is None and not labels.keys() & data.gold.keys():
        files = [benchmark.splits[split].gold_files.get(each) for each in labels]
        remedy = f" If you hold it, put {files[0]} in the data folder." if files[0] else ""
        raise BenchError(f"The file is valid, but {split} has no gold to score it with.{remedy}")
    for each, indices in labels.items():
        if invalid := int((indices < 0).sum()):
            say(f"{each}: {invalid} of {len(indices)} labels are invalid, and count as misses.")
        if each in data.gold:
            _warn_if_implausible(indices, data.gold[each], each, found.name)
    if name is None:
        run = _as_run(Path(file).name, labels, split, data, workspace)
    else:
        with workspace.store.runs.lock(digest(name)):  # a team may send its two files at once
            run = _store(name, labels, split, data, workspace)
    columns = {each: found.header[place].strip() for each, place in places.items()}
    return ScoredFile(run.record, run.items, run.cached, columns=columns)


def _warn_if_implausible(labels: Indices, gold: Indices, task: str, file: str) -> None:
    if (gold == labels[:, None]).any(axis=1).all():
        warn(f"Every {task} label of {file} is right. Check that it isn't the gold.")
    elif (labels != labels[0]).any() and not beats_chance(labels, gold):
        warn(
            f"The {task} labels of {file} aren't clearly better than in a random order. "
            "Check --split, and that no rows were sorted or shuffled without their ids."
        )


def _store(
    name: str, labels: dict[str, Indices], split: str, data: Split, workspace: Workspace
) -> Run:
    from clarity_bench.store.catalogue import Catalogue

    catalogue, store = Catalogue(workspace), workspace.store
    slot = _as_run(name, labels, split, data, workspace).record.slot
    earlier = next((catalogue.read(r) for r in catalogue.newest if r.slot == slot), None)
    kept = {
        task: prediction.labels
        for task, prediction in (earlier.items.predictions.items() if earlier else ())
        if earlier and earlier.record.labels[task] == workspace.benchmark.task(task).labels
    }
    replaced = [task for task in kept if task in labels and (kept[task] != labels[task]).any()]
    run = _as_run(name, kept | labels, split, data, workspace)
    cached = run.id in store.runs
    record = Record.model_validate(store.runs.ensure(run.id, run.write))
    store.note_asked(record.recipe)
    if earlier and replaced:
        say(f"These replace the {' and '.join(replaced)} labels of {name}, run {earlier.id}.")
    elif earlier and earlier.record.labels.keys() == kept.keys() < record.labels.keys():
        store.runs.remove(earlier.id)  # the new run holds all that it did
    return Run(record, run.items, cached)


def _as_run(
    name: str, labels: dict[str, Indices], split: str, data: Split, workspace: Workspace
) -> Run:
    benchmark = workspace.benchmark
    labels = {task: labels[task] for task in benchmark.tasks if task in labels}
    names = {task: benchmark.tasks[task].labels for task in labels}
    recipe = digest(name, names, {task: indices.tolist() for task, indices in labels.items()})
    record = Record(
        id=digest(recipe, benchmark.name, split, data.ids, data.inputs_digest)[:12],
        kind="imported",
        system=name,
        limit=len(data) if len(data) < len(workspace.split(split)) else None,
        recipe=recipe,
        benchmark=benchmark.name,
        project=benchmark.project,
        split=split,
        inputs=data.inputs_digest,
        labels=names,
        versions={},  # no library here made the labels
    )
    predictions = {task: Prediction(indices) for task, indices in labels.items()}
    return Run(record, Items.of(benchmark, data, predictions))
