"""A job is one fit. It runs from its description, the training data and a store."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from clarity_bench.data.declaration import Task
from clarity_bench.data.extra import apart_from
from clarity_bench.data.folds import Partition
from clarity_bench.data.split import Split
from clarity_bench.errors import BenchError
from clarity_bench.files import digest
from clarity_bench.hardware import Device, peak_memory
from clarity_bench.model import Context, Model, Outputs
from clarity_bench.runs.store import Manifest, Store
from clarity_bench.settings import Role, Settings
from clarity_bench.system import load_model

OUTPUTS = "outputs.safetensors"


@dataclass(frozen=True)
class Job:
    model: str
    settings: Settings
    tasks: Sequence[Task]
    partition: Partition
    basis: str
    """A digest of all that decides the weights, but for the partition and the seed."""
    extra: Split | None = None
    """The user's further training rows."""

    @property
    def key(self) -> str:
        return digest(self.basis, asdict(self.partition), self.settings.seed)

    def outputs_key(self, inputs: Split) -> str:
        decoding = self.settings.model_dump(mode="json", include=self.settings.names(Role.DECODING))
        return digest(self.key, decoding, inputs.inputs_digest)

    def new_model(self, store: Store, device: Device, *, training: bool = False) -> Model[Any]:
        settings = self.settings
        if training:  # what is not in the key must not reach the weights
            fields = type(settings).model_fields
            defaults = {name: fields[name].default for name in settings.names(Role.DECODING)}
            settings = settings.model_copy(update=defaults)
        context = Context(device, store.fits.scratch(self.key), store.cache)
        return load_model(self.model)(settings, self.tasks, context)

    def fit(self, train: Split, store: Store, device: Device) -> Manifest:
        """Store the fitted model, unless it is there, and give its facts."""

        def make(folder: Path) -> Manifest:
            parts = self.partition.apply(train)
            learned = train.take(parts.train)
            if self.extra is not None:
                held_out = train.take([*parts.validation, *parts.scored])
                learned = Split.join([learned, apart_from(self.extra, held_out)])
            model = self.new_model(store, device, training=True)
            started = time.monotonic()
            model.fit(learned, train.take(parts.validation))
            seconds = time.monotonic() - started + model.context.extra_seconds
            model.save(folder)
            return model.facts | {
                "key": self.key,
                "seed": self.settings.seed,
                "train_rows": len(learned),
                "validation_rows": len(parts.validation),
                "seconds": round(seconds, 3),
                "hardware": device.name,
                "peak_memory": peak_memory(),
            }

        return store.fits.ensure(self.key, make)

    def predict(
        self, inputs: Split, train: Split, store: Store, device: Device
    ) -> tuple[Outputs, Manifest]:
        """The outputs for these inputs, with the facts of their fit. Each is computed once."""

        def make(folder: Path) -> Manifest:
            with store.fits.lock(self.key):
                fit = self.fit(train, store, device)
                model = self.new_model(store, device)
                model.load(store.fits.path(self.key))
            started = time.monotonic()
            outputs = model.predict(inputs.examples)
            seconds = time.monotonic() - started
            arrays = {name: np.ascontiguousarray(array) for name, array in outputs.items()}
            for name, array in arrays.items():
                check_rows(f"{self.model} ({name})", array, inputs)
            save_file(arrays, folder / OUTPUTS)
            return {"fit": fit, "seconds": round(seconds, 3), "usage": model.usage}

        key = self.outputs_key(inputs)
        manifest = store.outputs.ensure(key, make)
        return load_file(store.outputs.path(key) / OUTPUTS), manifest


def check_rows(source: str, array: Any, inputs: Split) -> None:
    """Refuse outputs that leave an item out: it must not drop from the score unseen."""
    if len(array) != len(inputs):
        missing = f": item {inputs.ids[len(array)]} has none" if len(array) < len(inputs) else ""
        raise BenchError(
            f"{source} gave {len(array)} rows for {len(inputs)} items{missing}. "
            "It must give one for each item."
        )
    broken = np.flatnonzero(np.isnan(array).reshape(len(array), -1).any(axis=1))
    if broken.size:
        raise BenchError(
            f"{source} gave NaN for item {inputs.ids[broken[0]]}. It must give a number for each."
        )
