"""From the outputs of a plan's fits to one label for each item."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from clarity_bench.data.folds import Partition
from clarity_bench.data.split import Split
from clarity_bench.errors import BenchError
from clarity_bench.model import Model, Outputs, Prediction
from clarity_bench.runs.jobs import Job, check_rows
from clarity_bench.runs.plan import Plan
from clarity_bench.runs.store import Manifest


class Ensemble:
    """Decodes with a plan's fits, and notes which it used."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.fits: dict[str, Manifest] = {}
        self.calibration: list[dict[str, Any]] = []
        self.seconds = 0.0
        self.usage: Counter[str] = Counter()

    def predict(self, partitions: Sequence[Partition], inputs: Split) -> dict[str, Prediction]:
        """Combine all the fits on these partitions, and calibrate on their validation parts."""
        plan = self.plan
        jobs = [job for partition in partitions for job in plan.jobs(partition)]
        model = jobs[0].new_model(plan.workspace.store, plan.device)
        members = [self._outputs(job, inputs, timed=True) for job in jobs]
        if plan.calibrates and partitions[0].validation:
            rows = [partition.apply(plan.train).validation for partition in partitions]
            parts = [
                model.combine([self._outputs(j, plan.train.take(held)) for j in plan.jobs(each)])
                for each, held in zip(partitions, rows, strict=True)
            ]
            pooled = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            self.calibration.append(model.calibrate(pooled, plan.train.take(np.concatenate(rows))))
            model.settings = model.settings.override(self.calibration[-1])
        return decode(model, members, inputs, plan.system.name)

    def _outputs(self, job: Job, inputs: Split, *, timed: bool = False) -> Outputs:
        plan = self.plan
        outputs, manifest = job.predict(inputs, plan.train, plan.workspace.store, plan.device)
        self.fits[job.key] = manifest["fit"]
        self.seconds += manifest["seconds"] * timed
        self.usage.update(manifest.get("usage"))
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
