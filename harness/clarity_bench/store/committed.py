"""Runs kept under leaderboards/: predictions, scores and provenance, without text or gold."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.files import BUNDLED, digest, replacing
from clarity_bench.base.notices import say, warn
from clarity_bench.store.items import Items
from clarity_bench.store.manifest import FORMAT, read_manifest
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

FOLDER = "leaderboards"


class Result(NamedTuple):
    """A run as a board sees it: no data is needed."""

    record: Record
    scores: dict[str, dict[str, Any]]
    folder: Path | None = None
    """Where it is committed, if it is."""

    @classmethod
    def of(cls, run: Run) -> "Result":
        return cls(run.record, {task: run.figures(task) for task in run.scores}, run.folder)


def committed_results(*roots: Path) -> list[Result]:
    """By default those that ship with the package, and over them those in the working folder."""
    found = {}
    for root in roots or (BUNDLED / FOLDER, Path(FOLDER)):
        for folder in sorted(path.parent for path in root.glob("runs/*/*/run.json")):
            try:
                document = read_manifest(folder, "run.json", sealed=False)
                record = Record.model_validate(document)
                found[_place(record)] = Result(record, document["scores"], folder)
            except (BenchError, ValueError, LookupError, TypeError) as error:
                warn(f"Leaving out {folder}: {first_line(error)}.")
    return list(found.values())


def restore(result: Result, workspace: Workspace) -> Run:
    """A committed run with its gold, which comes from the data."""
    run = _without_gold(result)
    workspace = workspace.on(run.record.benchmark)
    if not run.record.has_todays_labels(workspace):
        raise BenchError(f"{run.name} was made with other labels than today's. Run it again.")
    return run.with_gold_of(run.data(workspace), workspace)


def rescore(result: Result, workspace: Workspace) -> Result:
    """A committed result against today's gold, if that is at hand and has changed."""
    record = result.record
    is_known = record.benchmark in workspace.benchmarks
    if not is_known or workspace.on(record.benchmark).at_hand(record.source_split) is None:
        return result
    return reopen(result, workspace)[0]


def reopen(result: Result, workspace: Workspace) -> tuple[Result, Run | None]:
    """A committed result and its run, with today's gold if that is at hand. Damage is a warning."""
    try:
        run = _without_gold(result).rescored(workspace)
    except BenchError as error:
        warn(str(error))
        return result, None
    stated = {task: figures["signature"] for task, figures in result.scores.items()}
    changed = [task for task in run.scores if run.signature(task) != stated.get(task)]
    scores = result.scores | {task: run.figures(task) for task in changed}
    return result._replace(scores=scores), run


def _without_gold(result: Result) -> Run:
    assert result.folder is not None
    try:
        items = Items.read(result.folder / "predictions.csv", result.record.labels)
    except (OSError, ValueError, KeyError) as error:
        cause = first_line(error)
        raise BenchError(f"{result.folder} is damaged: {cause}. Publish its run again.") from error
    return Run(result.record, items, folder=result.folder)


def commit(run: Run, root: Path) -> Path:
    """Copy a run, in place of an earlier one with the same name, split and repeat."""
    record, scores = run.record, Result.of(run).scores
    if record.limit:
        raise BenchError(f"{run.name} is a limited run. Repeat it without --limit to publish it.")
    folder = root / _place(record)
    if folder.exists():
        say(f"This replaces the committed {run.name} on {record.split}.")
    with replacing(folder / "predictions.csv") as draft:
        bare = replace(run.items, gold={}, any_gold={}, descriptive={})
        bare.write(draft, record.labels, as_csv=True)
    document = {"format": FORMAT, **record.model_dump(mode="json"), "scores": scores}
    with replacing(folder / "run.json") as draft:
        draft.write_text(json.dumps(document, indent=1) + "\n")
    return folder


def _place(record: Record) -> Path:
    seed = f".{record.repeat + 1}" if record.repeat else ""
    name = f"{record.name}.{record.split}{seed}"
    return Path("runs", file_name(record.benchmark), file_name(name))


def file_name(text: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9@+=,._-]|^[.-]", "_", text)[:100]
    return safe if safe == text else f"{safe}-{digest(text)[:6]}"
