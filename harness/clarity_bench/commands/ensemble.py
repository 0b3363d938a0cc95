"""`bench ensemble`: join stored runs into a new one, without training."""

import math
from collections.abc import Sequence

from clarity_bench.base.errors import BenchError, unknown
from clarity_bench.plugin.registry import systems
from clarity_bench.runs.blending import shared_tasks, stacking_weights, store_blend
from clarity_bench.runs.reuse import all_on_split
from clarity_bench.store.catalogue import Catalogue, with_name
from clarity_bench.store.record import Blend
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

MAX_MEMBERS = 100
METHODS = ("mean", "vote", "stack")


def ensemble(
    *runs: str | Run,
    split: str = "dev",
    name: str | None = None,
    weights: Sequence[float] | None = None,
    method: str | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> Run:
    """Join runs on each task that they all have, and store the result. It never trains.

    Args:
        runs: The members, or their names or ids.
        split: What to predict. A member without a run on it predicts it with its stored fits.
        name: That of the new run; by default, one from its members.
        weights: One for each member.
        method: `mean` of the probabilities, which is the default if all have them; `vote`; or
            `stack`, a mean whose weights are fitted on the members' held-out predictions.
        device: Where a member predicts.
        workspace: The benchmark, the data and the store.
    """
    workspace = workspace or Workspace()
    _check_options(len(runs), name, weights, method)
    catalogue = Catalogue(workspace)
    found = [catalogue.find(run, split, committed=True) for run in runs]
    workspace = workspace.on(found[0].record.benchmark)
    if limited := [run.name for run in found if run.record.limit]:
        raise BenchError(f"{limited[0]} is a limited run. Repeat it without --limit to join it.")
    tasks = shared_tasks(found)
    bare = [r for r in found if any(r.items.predictions[t].probabilities is None for t in tasks)]
    method = method or ("vote" if bare else "mean")
    if bare and method != "vote":
        raise BenchError(f"{bare[0].name} has no probabilities to average. Use --method vote.")
    fitted_on = None
    if method == "stack":
        held_out = _held_out(found, workspace, device)
        weights, fitted_on = stacking_weights(held_out), held_out[0].record.split
    weights = [1.0] * len(found) if weights is None else weights
    blend = Blend.model_validate(
        {
            "method": method,
            "weights": [weight / sum(weights) for weight in weights],
            "members": [],
            "names": [run.name for run in found],
            "fitted_on": fitted_on,
        }
    )
    name = name or f"{method}({','.join(blend.names if fitted_on else blend.parts)})"
    namesakes = with_name(name, catalogue.records)
    is_taken = any(record.blend is None and record.belongs_to(workspace) for record in namesakes)
    if is_taken or name in (system.name for system in systems()):
        raise BenchError(f"{name} already names a system or a run. Choose another --name.")
    run = store_blend(name, all_on_split(found, split, workspace, device), blend, workspace)
    workspace.store.note_asked(run.record.recipe)
    return run


def _check_options(
    count: int, name: str | None, weights: Sequence[float] | None, method: str | None
) -> None:
    if not 2 <= count <= MAX_MEMBERS:
        raise BenchError(f"Name 2 to {MAX_MEMBERS} runs to join.")
    if method is not None and method not in METHODS:
        raise unknown("method", method, METHODS)
    if name is not None and not name.strip():
        raise BenchError("The name is empty. Give --name some text.")
    if weights is None:
        return
    if method == "stack":
        raise BenchError("--method stack fits the weights itself. Leave out --weights.")
    if len(weights) != count or not (min(weights) > 0 and math.isfinite(sum(weights))):
        raise BenchError(f"Give {count} weights above 0, one for each run.")


def _held_out(members: Sequence[Run], workspace: Workspace, device: str) -> list[Run]:
    """The members' runs on cv if all can have one, and else on validation."""
    try:
        return all_on_split(members, "cv", workspace, device)
    except BenchError:
        return all_on_split(members, "validation", workspace, device)
