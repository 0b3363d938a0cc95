"""`bench tune`: a seeded search. Each trial is a stored run, so a repeated search resumes."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from clarity_bench.base.errors import BenchError, Diverged, unknown
from clarity_bench.base.notices import say
from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.plugin.system import System
from clarity_bench.report.tuning import Trial, TuningReport
from clarity_bench.runs.execution import execute
from clarity_bench.runs.executors import choose_executor
from clarity_bench.runs.plan import announce_profile, check_addressees, make_plan
from clarity_bench.runs.trials import narrowed, search
from clarity_bench.store.catalogue import Catalogue
from clarity_bench.store.pruning import remove_fits
from clarity_bench.store.workspace import Workspace

STRATEGIES = ("two-phase", "tpe")
BROAD_SHARE = 2 / 3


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
    """Search for the best mean macro-F1 on held-out parts of train.

    Args:
        system: One that declares a search space.
        split: validation or cv.
        trials: Their number in all.
        strategy: `two-phase` (at random, then around the best) or `tpe`.
        seed: That of the search itself.
        settings: Changes to the profile, which stay fixed.

    The other arguments are those of `run_all`.
    """
    if split not in HELD_OUT:
        raise BenchError(f"A search sees training data only, not {split}. Use validation or cv.")
    if strategy not in STRATEGIES:
        raise unknown("strategy", strategy, STRATEGIES)
    if trials < 1 or not 0 <= seed < 2**31:
        raise BenchError("Give 1 or more trials, and a seed from 0 to 2147483647.")
    check_addressees(settings or {}, [system])
    fixed = {name.rpartition(".")[2]: value for name, value in (settings or {}).items()}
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
        search("tpe", space, trials, seed, attempt)
    else:
        broad = math.ceil(trials * BROAD_SHARE)
        search("broad", space, broad, seed, attempt)
        around = TuningReport(done, base.workspace).best.values
        search("narrow", narrowed(space, around), trials - broad, seed + 1, attempt)
    return TuningReport(done, base.workspace)


def _drop_the_losers_weights(done: list[Trial], workspace: Workspace) -> None:
    """Only the best trial keeps its weights, unless another run uses them."""
    best = TuningReport(done, workspace).best
    catalogue = Catalogue(workspace)
    if not catalogue.unreadable:
        remove_fits(catalogue, (t.record for t in done if t.record and t.record.id != best.run))
