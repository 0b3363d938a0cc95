"""A run's page."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial

from clarity_bench.base.progress import duration
from clarity_bench.plugin.registry import systems
from clarity_bench.plugin.settings import as_typed
from clarity_bench.report.boards import split_in_words
from clarity_bench.report.diagnosis import COUNTING_RULE, training_curves
from clarity_bench.report.entries import RunEntry
from clarity_bench.report.explorer import ANNOTATED
from clarity_bench.report.render.page import Part
from clarity_bench.scoring.diagnostics import Figures
from clarity_bench.store.record import Record
from clarity_bench.store.workspace import Workspace


def run_part(
    entry: RunEntry,
    diagnoses: Mapping[str, Figures],
    items_page: str | None,
    *,
    tasks: Sequence[str] = (),
    siblings: Sequence[RunEntry] = (),
    rivals: Sequence[RunEntry] = (),
) -> Part:
    """What a run scored and how it was made.

    Args:
        entry: The run.
        diagnoses: Its error analysis, for each task whose gold is at hand.
        items_page: Where its items are listed, if anywhere; "" for the same page.
        tasks: By default, all that it predicts.
        siblings: Its runs on other splits and with other seeds.
        rivals: The runs on the same items.
    """
    record = entry.record
    context = {
        "entry": entry,
        "record": record,
        "tasks": tasks or list(record.labels),
        "diagnoses": diagnoses,
        "items": partial(entry.items_address, items_page),
        "siblings": siblings,
        "rival": partial(entry.rival, rivals),
        "method": method(record),
        "curves": training_curves(record),
        "settings": {name: as_typed(value) for name, value in record.settings.items()},
        "provenance": _provenance(record),
        "command": _command(record),
        "split_in_words": split_in_words,
        "COUNTING_RULE": COUNTING_RULE,
        "ANNOTATED": ANNOTATED,
    }
    return Part("run", context)


def method(record: Record) -> str | None:
    """A line on how the run makes its labels."""
    if record.blend:
        return f"The {record.blend.summary}"
    if record.kind == "imported":
        return "Predictions imported from a file"
    return next((each.summary for each in systems() if each.name == record.system), None)


def _provenance(record: Record) -> dict[str, object]:
    machines = dict.fromkeys(fit["hardware"] for fit in record.fits)
    return {
        "made": f"{record.created:%Y-%m-%d %H:%M} UTC",
        "fits": len(record.fits) or None,
        "training": duration(record.train_seconds or 0) if record.fits else None,
        "hardware": "; ".join(machines) or record.hardware,
        "code": record.code,
        **record.usage,
        **record.versions,
    }


def _command(record: Record) -> str:
    """A page gets passed on, so capitals stand for the files and addresses of this machine."""
    workspace = Workspace(record.benchmark)
    if record.kind == "run":
        local = {name: name.upper() for name in record.local}
        command = record.model_copy(update={"local": local, "extra": None}).command
        words = shlex.split(command(record.split, workspace))
        if record.extra:
            words += ["--train-extra", "FILE"]
        if record.limit:
            words += ["--limit", str(record.limit)]
        return shlex.join(words)
    words = ["score", "FILE"]
    if blend := record.blend:
        words = ["ensemble", *blend.names, "--method", blend.method]
        if blend.method != "stack" and len(set(blend.weights)) > 1:
            words += ["--weights", ",".join(f"{weight:g}" for weight in blend.weights)]
    options = "--name", record.name, "--split", record.split, *workspace.options()
    return shlex.join(["bench", *words, *options])
