"""A stored run on another split, by the same fits and without training."""

from collections.abc import Sequence

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.extra import read_extra, refuse_repeats
from clarity_bench.data.split import Split
from clarity_bench.runner.selection import choose_device
from clarity_bench.runs.blending import store_blend
from clarity_bench.runs.execution import count_overlap, store_run
from clarity_bench.runs.fits import Fit
from clarity_bench.runs.outputs import FitGroup, held_out_rows
from clarity_bench.runs.stored import StoredFits
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.record import Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

NO_ROWS = Split([], [], {})


def all_on_split(runs: Sequence[Run], split: str, workspace: Workspace, device: str) -> list[Run]:
    """If some can't be had, the error names them all."""
    found, causes = [], []
    for run in runs:
        try:
            found.append(on_split(run, split, workspace, device))
        except BenchError as error:
            causes.append(str(error))
    if causes:
        raise BenchError("\n".join(dict.fromkeys(causes)))
    return found


def on_split(run: Run, split: str, workspace: Workspace, device: str) -> Run:
    """The run of the same fits on the split, as that is now."""
    record = run.record
    workspace = workspace.on(record.benchmark)
    workspace.benchmark.check_split(split)
    record.warn_if_stale(workspace)
    catalogue = Catalogue(workspace)
    is_here = split not in HELD_OUT and workspace.has(split)
    inputs = workspace.split(split).inputs_digest if is_here else None
    siblings = catalogue.siblings(record)
    if not record.blend:
        siblings = [r for r in siblings if not workspace.store.was_refitted(r.fits)] or siblings
    for other in siblings:
        if other.split == split and inputs in (None, other.inputs):
            return run if other is record else catalogue.read(other)
    if record.blend:
        members = all_on_split(catalogue.members(record), split, workspace, device)
        return store_blend(record.name, members, record.blend, workspace)
    if record.kind == "imported":
        raise BenchError(
            f"{record.name} is a file of predictions for other items than those of {split}. "
            f"It was imported with --split {record.split}."
        )
    # Fits from which scored rows were hidden aren't the ones that the name stands for.
    source = next((other for other in siblings if not other.hidden), None)
    if source is None or source.id not in workspace.store.runs:
        raise _needs_training(record, split, workspace)
    stored = StoredFits(catalogue.read(source), workspace, choose_device(device))
    return (_on_held_out if split in HELD_OUT else _on_declared)(stored, split)


def _on_declared(stored: StoredFits, split: str) -> Run:
    workspace, record = stored.workspace, stored.run.record
    inputs = workspace.split(split)
    stored.check()
    if len(record.calibration) > 1:  # each fold has its own, so calibrate on them all together
        train, folds = stored.run.data(workspace), stored.run.items.folds
        groups = [
            FitGroup(fits, train.take(np.flatnonzero(folds == fold)), inputs)
            for fold, fits in enumerate(stored.by_fold())
        ]
    else:
        calibration = next(iter(record.calibration), None)
        groups = [FitGroup(fits, NO_ROWS, inputs) for fits in stored.by_fold(calibration)]

    def prepare() -> int:
        extra = None
        if record.extra:
            extra = read_extra(workspace.store.cache / record.extra, workspace.benchmark, [])
            refuse_repeats(extra, inputs, split)
        return count_overlap(inputs, workspace.at_hand("train") or NO_ROWS, extra)

    moved = record.model_copy(update={"split": split, "ungrouped": False, "selected": False})
    return store_run(moved, groups, inputs, workspace, stored.device, prepare)


def _on_held_out(stored: StoredFits, split: str) -> Run:
    """On the rows that the fits say they were validated on."""
    workspace, record, folds = stored.workspace, stored.run.record, stored.by_fold()
    is_described = all(f.get("description") and f["validation_rows"] for f in record.fits)
    if not is_described or (split == "cv" and len(folds) == 1):
        raise _needs_training(record, split, workspace)
    stored.check()
    train, overlap = workspace.split("train"), 0
    groups: list[FitGroup[Fit]] = []
    for fits in folds:
        manifest = workspace.store.fits.read(fits[0].key)
        held_out = train.with_ids(manifest["rows"]["validation"])
        if held_out.digest != manifest["description"]["validation"]:
            raise _needs_training(record, split, workspace)
        groups.append(FitGroup(fits, held_out, held_out))
        overlap += count_overlap(held_out, train.with_ids(manifest["rows"]["train"]))
    inputs = held_out_rows(train, groups)
    marks = {"split": split, "ungrouped": not stored.settings.grouped, "selected": True}
    moved = record.model_copy(update=marks)
    return store_run(moved, groups, inputs, workspace, stored.device, lambda: overlap)


def _needs_training(record: Record, split: str, workspace: Workspace) -> BenchError:
    return BenchError(
        f"The weights that {record.name} needs for {split} aren't in the store. "
        f"Train first, with: {record.command(split, workspace)}"
    )
