"""The labels' frequencies in train, whatever the text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from clarity_bench import Example, Model, Outputs, Settings, Split


class Majority(Model[Settings]):
    def fit(self, train: Split, validation: Split) -> None:
        self.priors = {
            name: np.bincount(train.labels(name), minlength=len(task.labels)) / len(train)
            for name, task in self.tasks.items()
        }

    def predict(self, examples: Sequence[Example]) -> Outputs:
        return {task: np.tile(prior, (len(examples), 1)) for task, prior in self.priors.items()}

    def save(self, folder: Path) -> None:
        save_file(self.priors, folder / "priors.safetensors")

    def load(self, folder: Path) -> None:
        self.priors = load_file(folder / "priors.safetensors")
