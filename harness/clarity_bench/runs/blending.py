"""Join the predictions of several runs on the same items."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import digest
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.data.split import most_frequent
from clarity_bench.plugin.model import Prediction
from clarity_bench.store.record import Blend, Record
from clarity_bench.store.run import Run, require_alike
from clarity_bench.store.workspace import Workspace

STACKING_STEPS = 5000


def join(members: Sequence[Prediction], classes: int, blend: Blend) -> Prediction:
    """The weighted mean of the probabilities, or of the votes. An invalid label abstains.

    In a tie, the earliest member that gave one of the tied labels decides.
    """
    ballots = np.array([np.eye(classes + 1)[each.labels, :classes] for each in members])
    voices = ballots
    if blend.method != "vote":
        voices = np.array([each.probabilities for each in members]) * ballots.sum(2, keepdims=True)
    support = np.tensordot(blend.weights, voices, 1)
    total = support.sum(axis=1, keepdims=True)
    shares = np.divide(support, total, out=np.full_like(support, 1 / classes), where=total > 0)
    seniority = (ballots * np.arange(len(members), 0, -1)[:, None, None]).max(axis=0)
    is_top = np.isclose(shares, shares.max(axis=1, keepdims=True), rtol=0, atol=1e-12)
    labels = np.where(is_top, seniority, -1).argmax(axis=1)
    return Prediction(np.where(total[:, 0] > 0, labels, -1), shares)


def shared_tasks(runs: Sequence[Run]) -> list[str]:
    tasks = [task for task in runs[0].record.labels if all(task in r.record.labels for r in runs)]
    if not tasks:
        listed = "; ".join(f"{run.name} has {', '.join(run.record.labels)}" for run in runs)
        raise BenchError(f"These runs share no task: {listed}.")
    return tasks


def stacking_weights(runs: Sequence[Run]) -> list[float]:
    """The weights whose mean of these held-out runs has the least log loss over their tasks."""
    first, tasks = runs[0], shared_tasks(runs)
    require_alike(runs, tasks)
    if others := [run for run in runs if not np.array_equal(run.items.folds, first.items.folds)]:
        raise BenchError(
            f"{first.name} and {others[0].name} held out other rows in their folds. "
            "Run both with the same folds and split_seed."
        )

    def chance_of_gold(run: Run, task: str) -> Array:
        chances, gold = run.items.predictions[task].probabilities, run.items.gold[task]
        assert chances is not None
        return np.asarray(chances[np.arange(len(gold)), most_frequent(gold)])

    chances = np.array([np.concatenate([chance_of_gold(r, t) for t in tasks]) for r in runs])
    weights = np.full(len(runs), 1 / len(runs))
    for _ in range(STACKING_STEPS):  # expectation-maximisation, which converges as it is convex
        shares = weights[:, None] * np.maximum(chances, 1e-12)
        weights, before = (shares / shares.sum(axis=0)).mean(axis=1), weights
        if np.abs(weights - before).max() < 1e-8:
            break
    return list(map(float, weights.round(4)))


def store_blend(name: str, runs: Sequence[Run], blend: Blend, workspace: Workspace) -> Run:
    run, store = _blend(name, runs, blend), workspace.store
    cached = run.id in store.runs
    return Run(Record.model_validate(store.runs.ensure(run.id, run.write)), run.items, cached)


def _blend(name: str, runs: Sequence[Run], blend: Blend) -> Run:
    first, tasks = runs[0], shared_tasks(runs)
    labels = {task: first.record.labels[task] for task in tasks}
    require_alike(runs, tasks)
    blend = blend.model_copy(update={"members": [run.id for run in runs]})
    records = [run.record for run in runs]
    recipe = digest(name, blend.method, blend.weights, [(r.recipe, r.repeat) for r in records])
    times = [r.predict_seconds for r in records if r.predict_seconds is not None]
    chose_weights = blend.method == "stack" and first.record.split in HELD_OUT
    record = Record(
        id=digest(recipe, blend.members)[:12],
        kind="ensemble",
        system=name,
        recipe=recipe,
        blend=blend,
        benchmark=first.record.benchmark,
        project=first.record.project,
        train=next((r.train for r in records if r.train), None),
        split=first.record.split,
        inputs=first.record.inputs,
        labels=labels,
        ungrouped=first.record.ungrouped,
        overlap=max(r.overlap for r in records),
        selected=any(r.selected for r in records) or chose_weights,
        fits=list({fit["key"]: fit for r in records for fit in r.fits}.values()),
        predict_seconds=sum(times) if times else None,
    )
    items = first.items
    return Run(
        record,
        replace(
            items,
            predictions={
                task: join([run.items.predictions[task] for run in runs], len(labels[task]), blend)
                for task in tasks
            },
            gold={task: gold for task, gold in items.gold.items() if task in tasks},
            any_gold={task: gold for task, gold in items.any_gold.items() if task in tasks},
        ),
    )
