"""Score another tool's predictions, and keep them as a run."""

from pathlib import Path

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.predictions import PredictionFile
from clarity_bench.errors import BenchError
from clarity_bench.files import digest
from clarity_bench.model import Prediction
from clarity_bench.progress import say
from clarity_bench.runs.catalogue import records
from clarity_bench.runs.items import Items
from clarity_bench.runs.record import Record, Run
from clarity_bench.runs.workspace import PathLike, Workspace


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
    """Score a prediction file. With a `name`, also store it, for `compare` to rank."""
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
    earlier = [
        record
        for record in (records(workspace.store) if name else ())
        if (record.kind, record.name, record.benchmark, record.split, record.inputs)
        == ("imported", name, benchmark.name, split, data.inputs_digest)
    ]
    for record in earlier:  # a team has a file for each task, and corrects them
        for each, old in Run.read(workspace.store, record.id).items.predictions.items():
            if each in labels and (labels[each] != old.labels).any():
                say(f"These replace the {each} predictions that were stored as {name}.")
            if record.labels[each] == benchmark.task(each).labels:
                labels.setdefault(each, old.labels)
    labels = {each: labels[each] for each in benchmark.tasks if each in labels}
    recipe = digest(name, {each: indices.tolist() for each, indices in labels.items()})
    record = Record(
        id=digest(recipe, benchmark.name, split, data.digest)[:12],
        kind="imported",
        system=name or Path(file).name,
        recipe=recipe,
        benchmark=benchmark.name,
        split=split,
        inputs=data.inputs_digest,
        labels={each: benchmark.tasks[each].labels for each in labels},
    )
    items = Items.of(benchmark, data, {each: Prediction(labels[each]) for each in labels})
    run = Run(record, items)
    if name is None:
        return run
    cached = record.id in workspace.store.runs
    stored = Record.model_validate(workspace.store.runs.ensure(record.id, run.write))
    for key in {each.id for each in earlier} - {record.id}:
        workspace.store.runs.remove(key)
    return Run(stored, items, cached)
