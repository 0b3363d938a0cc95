"""Runs kept under leaderboards/: predictions, scores and provenance, without text or gold."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from clarity_bench.errors import BenchError, gist
from clarity_bench.files import BUNDLED, digest, replacing
from clarity_bench.progress import say
from clarity_bench.runs.items import Items
from clarity_bench.runs.record import Record, Run
from clarity_bench.runs.store import FORMAT
from clarity_bench.runs.workspace import Workspace

FOLDER = "leaderboards"


class Result(NamedTuple):
    """A run as a board sees it: no data is needed."""

    record: Record
    scores: dict[str, dict[str, Any]]
    folder: Path | None = None
    """Where it is committed, if it is."""

    @classmethod
    def of(cls, run: Run) -> "Result":
        return cls(run.record, {task: run.figures(task) for task in run.scores})


def committed_results(*roots: Path) -> list[Result]:
    """By default, those that ship with the package, and those in the working folder."""
    found = {}
    for root in roots or (BUNDLED / FOLDER, Path(FOLDER)):
        for path in sorted(root.glob("runs/*/*/run.json")):
            try:
                document = json.loads(path.read_bytes())
                result = Result(Record.model_validate(document), document["scores"], path.parent)
            except (OSError, ValueError, KeyError) as error:
                say(f"Warning: {path} is damaged: {gist(error)}. Publish its run again.")
            else:
                found[result.record.id] = result
    return list(found.values())


def restore(record: Record, folder: Path, workspace: Workspace) -> Run:
    """A committed run with its gold, which comes from the data."""
    try:
        items = Items.read(folder / "predictions.csv", record.labels)
    except (OSError, ValueError, KeyError) as error:
        raise BenchError(f"{folder} is damaged: {gist(error)}. Publish its run again.") from error
    workspace = workspace.on(record.benchmark)
    data = Run(record, items).data(workspace)
    return Run(record, Items.of(workspace.benchmark, data, items.predictions, items.folds), True)


def commit(run: Run, root: Path) -> Path:
    """Copy a run, in place of an earlier one with the same name, split and repeat."""
    record = run.record
    if record.limit:
        raise BenchError(f"{run.name} is a limited run. Repeat it without --limit to publish it.")
    name = ".".join([run.name, record.split, *[f"{record.repeat + 1}"] * bool(record.repeat)])
    folder = root / "runs" / _file_name(record.benchmark) / _file_name(name)
    with replacing(folder / "predictions.csv") as draft:
        replace(run.items, gold={}, any_gold={}).write(draft, record.labels, as_csv=True)
    document = {"format": FORMAT, **record.model_dump(mode="json"), "scores": Result.of(run).scores}
    with replacing(folder / "run.json") as draft:
        draft.write_text(json.dumps(document, indent=1) + "\n")
    return folder


def _file_name(text: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9@+=,._-]|^[.-]", "_", text)[:100]
    return safe if safe == text else f"{safe}-{digest(text)[:6]}"
