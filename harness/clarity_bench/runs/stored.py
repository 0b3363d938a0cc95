"""The fits that a stored run names, checked before they are used again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import warn
from clarity_bench.data.declaration import HELD_OUT, Task
from clarity_bench.plugin.code import code_version
from clarity_bench.plugin.model import Prediction
from clarity_bench.plugin.registry import find_system
from clarity_bench.plugin.settings import Settings
from clarity_bench.plugin.system import System
from clarity_bench.runs.fits import Fit
from clarity_bench.runs.outputs import decode
from clarity_bench.store.manifest import Damaged
from clarity_bench.store.run import Run
from clarity_bench.store.workspace import Workspace

CHECKED_ROWS = 12
TOLERANCE, ROUNDED_TOLERANCE = 1e-3, 0.08


@dataclass(frozen=True)
class StoredFits:
    """`workspace` is on the run's benchmark."""

    run: Run
    workspace: Workspace
    device: Device

    @cached_property
    def system(self) -> System:
        return find_system(self.run.record.system, self.run.record.package)

    @cached_property
    def settings(self) -> Settings:
        record = self.run.record
        return self.system.restore(record.profile, record.settings).override(record.local)

    @cached_property
    def code(self) -> str:
        """Today's, which the run's may differ from."""
        return code_version(self.system.model, self.settings)

    @cached_property
    def tasks(self) -> list[Task]:
        record = self.run.record
        if not record.has_todays_labels(self.workspace):
            raise BenchError(f"The labels of {record.benchmark} have changed. {self._remedy()}")
        return list(map(self.workspace.benchmark.task, record.labels))

    def by_fold(self, calibration: Mapping[str, Any] | None = None) -> list[list[Fit]]:
        folds: dict[int, list[Fit]] = {}
        for position, facts in enumerate(self.run.record.fits):
            settings = self.settings.override(calibration or {}).of_fit(position, facts["seed"])
            fit = Fit(facts["key"], self.system.model, settings, self.system.as_read(self.tasks))
            folds.setdefault(facts["fold"], []).append(fit)
        return list(folds.values())

    def check(self) -> bool:
        """Refuse fits that are gone, damaged, or no longer give the run's predictions.

        It tells whether they are known to work with today's code.
        """
        record, store = self.run.record, self.workspace.store
        again = f"{record.command(record.split, self.workspace)} --refit"
        if not all(fit["key"] in store.fits for fit in record.fits):
            raise BenchError(f"The weights of {record.name} were pruned. Fit them with: {again}")
        try:
            for fit in record.fits:
                store.fits.read(fit["key"])
        except Damaged as error:
            raise BenchError(f"{error.finding} Fit it again with: {again}") from None
        if store.was_refitted(record.fits):
            return self._check_predictions(f"The weights of {record.name} were made again")
        changed = f"The code of {self.system.name} has changed since {record.name} was fitted"
        return record.code == self.code or self._check_predictions(changed)

    def _check_predictions(self, changed: str) -> bool:
        run, store = self.run, self.workspace.store
        data = run.rows_of(self.workspace.at_hand(run.record.source_split))
        if data is None:
            warn(f"{changed}, and the data that it ran on isn't here to check it against.")
            return False
        rows = np.flatnonzero(run.items.folds == 0)
        rows = rows[:: max(1, len(rows) // CHECKED_ROWS)][:CHECKED_ROWS]
        folds, inputs = self.by_fold(), data.take(rows)
        fits = folds[0] if run.record.split in HELD_OUT else [fit for each in folds for fit in each]

        def predict() -> dict[str, Prediction]:
            members = []
            for fit in fits:
                model = fit.new_model(store, self.device)
                model.load(store.fits.path(fit.key))
                members.append(model.predict(inputs.examples))
            model.settings = model.settings.override(next(iter(run.record.calibration), {}))
            return decode(model, members, inputs, self.system.name)

        expected = {task: each.take(rows) for task, each in run.items.predictions.items()}
        require_same(predict, expected, self.settings, changed, self._remedy())
        return True

    def _remedy(self) -> str:
        return f"Fit it again with: {self.run.record.command('dev', self.workspace)}"


def require_same(
    predict: Callable[[], Mapping[str, Prediction]],
    expected: Mapping[str, Prediction],
    settings: Settings,
    changed: str,
    remedy: str,
) -> None:
    """Refuse predictions that differ by more than hardware can cause. `changed` tells why."""
    tolerance, flips = (ROUNDED_TOLERANCE, 0.25) if settings.is_rounded() else (TOLERANCE, 0.0)
    try:
        found = predict()
    except Exception as error:
        raise BenchError(f"{changed}, and it fails: {first_line(error)}. {remedy}") from error
    for task, (labels, chances) in expected.items():
        theirs = found[task].probabilities
        is_close = chances is None or (
            theirs is not None and np.abs(chances - theirs).max() <= tolerance
        )
        if not is_close or np.mean(labels != found[task].labels) > flips:
            raise BenchError(f"{changed}, and it now predicts otherwise. {remedy}")
