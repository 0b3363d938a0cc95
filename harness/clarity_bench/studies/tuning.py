"""A seeded search on Optuna. Each trial is a stored run, so a repeated search resumes."""

import math
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import TYPE_CHECKING, Any

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.errors import BenchError, Diverged, needs_extra, unknown
from clarity_bench.progress import say
from clarity_bench.report.tuning import Trial, TuningReport
from clarity_bench.runs.catalogue import fit_keys, records
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import choose_executor
from clarity_bench.runs.plan import make_plan
from clarity_bench.runs.requests import announce_profile
from clarity_bench.runs.workspace import Workspace
from clarity_bench.search import Range, Space
from clarity_bench.system import System

if TYPE_CHECKING:
    import optuna

STRATEGIES = ("two-phase", "tpe")
BROAD_SHARE = 2 / 3
NARROW_REACH = 0.2
"""How far the second phase looks to each side of the best, as a share of the whole range."""


def tune(
    system: str | System,
    split: str = "validation",
    *,
    trials: int = 18,
    strategy: str = "two-phase",
    seed: int = 0,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    executor: str = "local",
    address: str | None = None,
    limit: int | None = None,
    workspace: Workspace | None = None,
) -> TuningReport:
    """Search for the best mean macro-F1 on held-out parts of train. `settings` stay fixed."""
    if split not in HELD_OUT:
        raise BenchError(f"A search sees training data only, not {split}. Use validation or cv.")
    if strategy not in STRATEGIES:
        raise unknown("strategy", strategy, STRATEGIES)
    if trials < 1 or not 0 <= seed < 2**31:
        raise BenchError("Give 1 or more trials, and a seed from 0 to 2147483647.")
    fixed = dict(settings or {})
    worker = choose_executor(executor, address, device)
    base = make_plan(system, profile, fixed, workspace or Workspace(), worker.device, limit)
    announce_profile(base, profile)
    declared = base.system.search.get(base.profile, {})
    space = {name: values for name, values in declared.items() if name not in fixed}
    if not space:
        raise BenchError(
            f"{base.system.name}@{base.profile} has no setting left to search. "
            "A plugin declares them as System(search=...), and --set fixes one."
        )
    done: list[Trial] = []

    def attempt(phase: str, batch: list[dict[str, Any]]) -> list[float | None]:
        where = base.workspace, base.device, limit
        plans = [make_plan(base.system, base.profile, fixed | values, *where) for values in batch]
        for plan in plans:
            worker.start(plan, [split])
        for plan, values in zip(plans, batch, strict=True):
            say(f"Trial {len(done) + 1} of {trials} ({phase})")
            try:
                run = execute(plan, split, worker)
            except Diverged as error:
                say(str(error))
                done.append(Trial(phase, values, None, None))
            else:
                score = fmean(each.macro_f1 for each in run.scores.values())
                done.append(Trial(phase, values, score, run.record))
                say(f"Trial {len(done)} scores {score:.3f}.")
                _drop_the_losers_weights(done, base.workspace)
        return [trial.score for trial in done[len(done) - len(batch) :]]

    if strategy == "tpe":
        _search("tpe", space, trials, seed, attempt)
    else:
        broad = math.ceil(trials * BROAD_SHARE)
        _search("broad", space, broad, seed, attempt)
        around = TuningReport(done, base.workspace).best.values
        _search("narrow", narrowed(space, around), trials - broad, seed + 1, attempt)
    return TuningReport(done, base.workspace)


def narrowed(space: Space, best: Mapping[str, Any]) -> Space:
    """Each range cut to the neighbourhood of its best value, and each choice fixed to it."""

    def around(full: Range, centre: float) -> Range:
        if full.log:
            factor = (full.high / full.low) ** NARROW_REACH
            low, high = centre / factor, centre * factor
        else:
            reach = (full.high - full.low) * NARROW_REACH
            low, high = centre - reach, centre + reach
        if full.is_whole:
            low, high = math.floor(low), math.ceil(high)
        return Range(max(low, full.low), min(high, full.high), full.log)

    return {
        name: around(values, best[name]) if isinstance(values, Range) else [best[name]]
        for name, values in space.items()
    }


def _search(
    phase: str,
    space: Space,
    trials: int,
    seed: int,
    attempt: Callable[[str, list[dict[str, Any]]], list[float | None]],
) -> None:
    with needs_extra("tune"):
        import optuna
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler if phase == "tpe" else optuna.samplers.RandomSampler
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))
    # A random trial doesn't depend on the ones before it, so a cluster can run them all at once.
    for size in [1] * trials if phase == "tpe" else [trials]:
        asked = [study.ask() for _ in range(size)]
        batch = [{name: _draw(trial, name, space) for name in space} for trial in asked]
        for trial, score in zip(asked, attempt(phase, batch), strict=True):
            study.tell(trial, score, optuna.trial.TrialState.FAIL if score is None else None)


def _draw(trial: "optuna.Trial", name: str, space: Space) -> Any:
    values = space[name]
    if not isinstance(values, Range):
        return trial.suggest_categorical(name, list(values))
    if values.is_whole:
        return trial.suggest_int(name, int(values.low), int(values.high), log=values.log)
    drawn = trial.suggest_float(name, values.low, values.high, log=values.log)
    return min(max(float(f"{drawn:.3g}"), values.low), values.high)  # short enough to type


def _drop_the_losers_weights(done: list[Trial], workspace: Workspace) -> None:
    """Only the best trial keeps its weights, unless another run uses them."""
    best = TuningReport(done, workspace).best
    losers = {t.record.id: t.record for t in done if t.record and t.record.id != best.run}
    others = [record for record in records(workspace.store) if record.id not in losers]
    for key in fit_keys(losers.values()) - fit_keys(others):
        workspace.store.fits.remove(key)
