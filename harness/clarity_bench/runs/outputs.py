"""From the outputs of a run's fits to one label for each item."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from clarity_bench.base.errors import BenchError
from clarity_bench.base.hardware import Device
from clarity_bench.data.split import Split
from clarity_bench.plugin.model import Model, Outputs, Prediction
from clarity_bench.plugin.system import load_model
from clarity_bench.runs.fits import Fit, check_rows
from clarity_bench.store.folders import Store
from clarity_bench.store.manifest import Manifest

F = TypeVar("F", bound=Fit, covariant=True)


@dataclass(frozen=True)
class FitGroup(Generic[F]):
    """The fits of one fold, which differ in their seed or encoder."""

    fits: Sequence[F]
    validation: Split
    """The rows to calibrate on."""
    scored: Split
    """The rows that they predict for the run."""

    @property
    def calibrates(self) -> bool:
        model = load_model(self.fits[0].model)
        return bool(self.validation) and model.calibrate is not Model.calibrate


def held_out_rows(train: Split, groups: Sequence[FitGroup[Fit]]) -> Split:
    """The rows that these folds score, in the order of train."""
    scored = {key for group in groups for key in group.scored.ids}
    return train.with_ids([key for key in train.ids if key in scored])


class Predictor:
    """Labels rows with stored fits, and notes what that took."""

    def __init__(self, system: str, store: Store, device: Device) -> None:
        self.system, self.store, self.device = system, store, device
        self.facts: dict[str, Manifest] = {}
        """Of each fit that was used, by its key."""
        self.calibration: list[dict[str, Any]] = []
        self.seconds = 0.0
        self.usage: Counter[str] = Counter()
        self.read: dict[str, float] = {}
        """By a scored row's id, the most of its answer that a fit read, where that is known."""

    def predict(self, groups: Sequence[FitGroup[Fit]]) -> dict[str, Prediction]:
        """All these fits together label the same rows, calibrated on their validation rows."""
        fits, inputs = [fit for group in groups for fit in group.fits], groups[0].scored
        model = fits[0].new_model(self.store, self.device)
        members = [self._outputs(fit, inputs, scored=True) for fit in fits]
        if groups[0].calibrates:
            parts = [
                model.combine([self._outputs(fit, group.validation) for fit in group.fits])
                for group in groups
            ]
            pooled = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            validation = Split.join([group.validation for group in groups])
            self.calibration.append(model.calibrate(pooled, validation))
            model.settings = model.settings.override(self.calibration[-1])
        return decode(model, members, inputs, self.system)

    def _outputs(self, fit: Fit, inputs: Split, *, scored: bool = False) -> Outputs:
        outputs, manifest = fit.outputs(inputs, self.store, self.device)
        self.facts[fit.key] = manifest["fit"]
        if scored:
            self.seconds += manifest["seconds"]
            for key, share in zip(inputs.ids, manifest.get("read", ()), strict=False):
                self.read[key] = max(share, self.read.get(key, 0))
        self.usage.update(manifest["usage"])
        return outputs


def decode(
    model: Model[Any], members: Sequence[Outputs], inputs: Split, system: str
) -> dict[str, Prediction]:
    """The members' joint labels, checked so that no item can drop from a score."""
    predictions = model.decode(model.combine(members))
    for name, task in model.tasks.items():
        source, classes = f"{system} ({name})", len(task.labels)
        if name not in predictions:
            raise BenchError(f"{source} decoded nothing. Declare only the tasks that it does.")
        labels, probabilities = predictions[name]
        check_rows(source, labels, inputs)
        if probabilities is not None:
            check_rows(source, probabilities, inputs)
            if probabilities.shape[1:] != (classes,):
                raise BenchError(f"{source} must give {classes} probabilities for each item.")
        if (strays := np.flatnonzero((labels < -1) | (labels >= classes))).size:
            raise BenchError(
                f"{source} gave item {inputs.ids[strays[0]]} the label {labels[strays[0]]}. "
                f"It must be from 0 to {classes - 1}, or -1 for none."
            )
    return {name: predictions[name] for name in model.tasks}
