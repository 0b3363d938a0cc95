"""A run that someone handed over: its run.json, and its predictions if they lie beside it."""

import json
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from clarity_bench.base.errors import BenchError, explain, first_line
from clarity_bench.store.items import Items
from clarity_bench.store.manifest import FORMAT
from clarity_bench.store.migration import upgrade
from clarity_bench.store.record import Record
from clarity_bench.store.run import PREDICTIONS

RECORD = "run.json"
MAX_BYTES = 50_000_000


class StatedScore(BaseModel):
    macro_f1: FiniteFloat
    signature: str


class _Stated(BaseModel):
    scores: dict[str, StatedScore] = {}


class Original(NamedTuple):
    """What is known of a run that is to be made again."""

    record: Record
    items: Items | None
    stated: dict[str, StatedScore]
    """The scores that its record gives, by task."""


def read_handover(path: Path) -> Original:
    """From a run's folder, or its record under any name. Nothing that it names is opened."""
    file = path / RECORD if path.is_dir() else path
    if not file.is_file():
        raise BenchError(f"There is no file {file}. Give a run's folder, or its {RECORD}.")
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError("it is far too large")
        document = json.loads(file.read_bytes())
        if document["format"] > FORMAT:
            raise BenchError(f"{file} is from a later version. Upgrade clarity-bench to read it.")
        document = upgrade(RECORD, document["format"], {"versions": {}} | document)
        record, stated = Record.model_validate(document), _Stated.model_validate(document).scores
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else first_line(error)
        cause = f"it has no {cause}" if isinstance(error, KeyError) else cause
        raise BenchError(
            f"{file} is not the record of a run: {cause}. Ask for the folder that "
            "`bench publish` writes."
        ) from error
    return Original(record, _predictions(file, record), stated)


def _predictions(file: Path, record: Record) -> Items | None:
    beside = [file.with_name(name) for name in (PREDICTIONS, "predictions.csv")]
    path = next(filter(Path.is_file, beside), None)
    if path is None or file.name != RECORD:
        return None
    try:
        items = Items.read(path, record.labels)
        if not items.ids:
            raise ValueError("it has no rows")
        for _, probabilities in items.predictions.values():
            if probabilities is not None and probabilities.dtype.kind not in "fi":
                raise ValueError("a probability is not a number")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BenchError(
            f"{path} can't be read as this run's predictions: {first_line(error)}. Ask for it "
            "again, or move it away to compare only the scores."
        ) from error
    return items
