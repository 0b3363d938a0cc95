"""Make a run: fit what is missing, predict, and store the result."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.base.files import digest
from clarity_bench.base.hardware import Device, peak_memory
from clarity_bench.base.notices import say
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.overlap import are_near_copies, are_repeats
from clarity_bench.data.split import Split
from clarity_bench.plugin.model import Prediction
from clarity_bench.runs.executors.local import Executor
from clarity_bench.runs.fits import Fit
from clarity_bench.runs.outputs import FitGroup, Predictor
from clarity_bench.runs.plan import Plan
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.items import Items
from clarity_bench.store.manifest import Manifest
from clarity_bench.store.record import Reading, Record
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace


def execute(plan: Plan, split: str, executor: Executor) -> Run:
    """The plan's run on the split, from the store if it is there. Its name then stands for it."""
    store, inputs = plan.workspace.store, plan.inputs(split)
    for job in plan.jobs(split):
        if job.key in store.fits:
            job.ensure(store, plan.device)  # which trains a damaged one again

    def prepare() -> int:
        executor.finish(plan, split)
        extra = plan.extra.rows if plan.extra else None
        if split not in HELD_OUT:
            return count_overlap(inputs, plan.train, extra)
        return sum(count_overlap(g.scored, g.fits[0].train) for g in plan.groups(split))

    record, groups = plan.record(split), plan.groups(split)
    run = store_run(record, groups, inputs, plan.workspace, plan.device, prepare)
    store.note_asked(plan.recipe)
    if not run.cached:
        _name_displaced(run.record, plan.workspace)
    return run


def _name_displaced(record: Record, workspace: Workspace) -> None:
    namesakes = [other for other in Catalogue(workspace).own if other.name == record.name]
    is_first = sum(other.recipe == record.recipe for other in namesakes) == 1
    if is_first and len(namesakes) > 1:
        earlier = ", ".join(f"{r.id} on {r.split}" for r in namesakes[-4:] if r.id != record.id)
        say(f"{record.name} now means this run. Earlier ones keep their ids: {earlier}.")


def count_overlap(scored: Split, train: Split, extra: Split | None = None) -> int:
    """The scored rows that repeat a training row, or that an extra row rewords."""
    is_seen = are_repeats(scored.examples, train.examples)
    if extra is not None:
        is_seen |= are_near_copies(scored.examples, extra.examples, train.examples)
    return int(is_seen.sum())


def store_run(
    record: Record,
    groups: Sequence[FitGroup[Fit]],
    inputs: Split,
    workspace: Workspace,
    device: Device,
    prepare: Callable[[], int],
) -> Run:
    """Predict the inputs with these fits and complete the record, unless that run is stored.

    `prepare` is called first if there is work to do, and gives the `overlap` to record.
    """
    store, keys = workspace.store, [fit.key for group in groups for fit in group.fits]
    place = record.recipe, record.repeat, record.benchmark, record.split
    key = digest(*place, keys, inputs.ids, inputs.examples_digest)[:12]
    is_new = False

    def make(folder: Path) -> Manifest:
        nonlocal is_new
        is_new, overlap = True, prepare()
        predictor = Predictor(record.system, store, device)
        if record.split in HELD_OUT:
            predictions, folds = _out_of_fold(predictor, groups, inputs)
        else:
            predictions, folds = predictor.predict(groups), None
        facts = {
            "id": key,
            "overlap": overlap,
            "inputs": inputs.inputs_digest,
            "calibration": predictor.calibration or record.calibration,
            "fits": [
                predictor.facts[fit.key] | {"fold": fold}
                for fold, group in enumerate(groups)
                for fit in group.fits
            ],
            "predict_seconds": round(predictor.seconds, 3),
            "usage": predictor.usage,
            "reading": Reading.of(Counter(predictor.read.values())) if predictor.read else None,
            "peak_memory": peak_memory(),
            "hardware": device.name,
        }
        fields = record.model_dump(exclude={"created", "versions"}) | facts
        items = Items.of(workspace.benchmark, inputs, predictions, folds)
        return Run(Record.model_validate(fields), items).write(folder)

    store.runs.ensure(key, make, lambda kept: store.was_refitted(kept["fits"]))
    return Run.read(store, key, cached=not is_new).with_gold_of(inputs, workspace)


def _out_of_fold(
    predictor: Predictor, groups: Sequence[FitGroup[Fit]], inputs: Split
) -> tuple[dict[str, Prediction], Array]:
    """Each row's prediction by the fits that held it out, and the number of their fold."""
    parts = [predictor.predict([group]) for group in groups]
    places = {key: n for n, key in enumerate(key for group in groups for key in group.scored.ids)}
    order = [places[key] for key in inputs.ids]
    predictions = {}
    for task in parts[0]:
        labels, probabilities = zip(*(part[task] for part in parts), strict=True)
        joined = None if probabilities[0] is None else np.concatenate(probabilities)[order]
        predictions[task] = Prediction(np.concatenate(labels)[order], joined)
    folds = np.repeat(np.arange(len(groups)), [len(group.scored) for group in groups])
    return predictions, folds[order]
