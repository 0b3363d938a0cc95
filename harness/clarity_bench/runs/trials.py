"""Draw the settings of a search's trials, with Optuna."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from clarity_bench.base.errors import needs_extra
from clarity_bench.plugin.search import Range, Space

if TYPE_CHECKING:
    import optuna

NARROW_REACH = 0.2
"""How far the second phase looks to each side of the best, as a share of the whole range."""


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


def search(
    phase: str,
    space: Space,
    trials: int,
    seed: int,
    attempt: Callable[[str, list[dict[str, Any]]], list[float | None]],
) -> None:
    """`attempt` gets the phase and a batch of settings, and gives their scores."""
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
