"""A fit is one trained model in the store. A job is a fit together with the means to make it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import checksums, digest
from clarity_bench.base.hardware import Device, peak_memory
from clarity_bench.data.declaration import Task
from clarity_bench.data.split import Example, Split
from clarity_bench.plugin.model import Context, Model, Outputs
from clarity_bench.plugin.settings import Role, Settings
from clarity_bench.plugin.system import load_model
from clarity_bench.store.folders import Store
from clarity_bench.store.manifest import Manifest

OUTPUTS = "outputs.safetensors"


@dataclass(frozen=True)
class Fit:
    key: str
    model: str
    """The class, as `module:Class`."""
    settings: Settings
    tasks: Sequence[Task]

    def new_model(self, store: Store, device: Device, *, training: bool = False) -> Model[Any]:
        settings = self.settings
        if training:  # what is not in the key must not reach the weights
            fields = type(settings).model_fields
            defaults = {name: fields[name].default for name in settings.names(Role.DECODING)}
            settings = settings.model_copy(update=defaults)
        context = Context(device, store.fits.scratch(self.key), store.cache)
        return load_model(self.model)(settings, self.tasks, context)

    def ensure(self, store: Store, device: Device) -> Manifest:
        """Its manifest, once its files are known to be whole."""
        return store.fits.read(self.key)

    def outputs_key(self, inputs: Split) -> str:
        names = self.settings.names(Role.DECODING) - self.settings.names(Role.OPERATIONAL)
        decoding = self.settings.model_dump(mode="json", include=names)
        return digest(self.key, decoding, inputs.examples_digest)

    def outputs(self, inputs: Split, store: Store, device: Device) -> tuple[Outputs, Manifest]:
        """The outputs for these inputs, with the facts of the fit. Each is computed once."""

        def make(folder: Path) -> Manifest:
            with store.fits.lock(self.key):
                facts = self.ensure(store, device)
                model = self.new_model(store, device)
                model.load(store.fits.path(self.key))
            started = time.monotonic()
            outputs = model.predict(inputs.examples)
            seconds = time.monotonic() - started
            arrays = {name: np.ascontiguousarray(array) for name, array in outputs.items()}
            for name, array in arrays.items():
                check_rows(f"{self.model} ({name})", array, inputs)
            save_file(arrays, folder / OUTPUTS)
            facts.pop("rows", None)
            read = share_read(model, inputs.examples).tolist()
            return {"fit": facts, "seconds": round(seconds, 3), "usage": model.usage, "read": read}

        key = self.outputs_key(inputs)
        manifest = store.outputs.ensure(key, make, lambda kept: store.was_refitted([kept["fit"]]))
        return load_file(store.outputs.path(key) / OUTPUTS), manifest


@dataclass(frozen=True)
class Job(Fit):
    """It holds its rows, so it makes the same fit on any machine."""

    train: Split
    validation: Split
    description: Manifest
    """What the fit records of its making."""

    def ensure(self, store: Store, device: Device) -> Manifest:
        """Train and store the fit, unless it is there and whole."""

        def make(folder: Path) -> Manifest:
            model = self.new_model(store, device, training=True)
            started = time.monotonic()
            model.fit(self.train, self.validation)
            seconds = time.monotonic() - started + model.context.extra_seconds
            model.save(folder)
            return model.facts | {
                "key": self.key,
                "seed": self.settings.seed,
                "train_rows": len(self.train),
                "validation_rows": len(self.validation),
                "seconds": round(seconds, 3),
                "hardware": device.name,
                "peak_memory": peak_memory(),
                "weights": digest(checksums(folder, folder.rglob("*"))),
                "description": self.description,
                "rows": {"train": self.train.ids, "validation": self.validation.ids},
            }

        return store.fits.ensure(self.key, make)


def share_read(model: Model[Any], examples: Sequence[Example]) -> Array:
    """In whole percents, rounded down so that a cut answer never passes for a whole one."""
    shares = np.asarray(model.share_read(examples), dtype=float)
    if shares.shape != (len(examples),) or not ((shares >= 0) & (shares <= 1)).all():
        name = type(model).__name__
        raise BenchError(f"{name}.share_read must give a number from 0 to 1 for each example.")
    return np.asarray(np.floor((shares * 100).round(9)) / 100)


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
