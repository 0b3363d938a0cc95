"""The contract of any system: fit, predict, save and load."""

import json
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.base.files import digest, replacing
from clarity_bench.base.hardware import Device
from clarity_bench.data.declaration import Task
from clarity_bench.data.split import Example, Split
from clarity_bench.plugin.settings import Settings

S = TypeVar("S", bound=Settings)
Outputs = dict[str, Array]
"""Named arrays, each with one row for each example."""


class Prediction(NamedTuple):
    labels: Array
    """For each example, an index into the task's labels, or -1 for no valid label."""
    probabilities: Array | None = None

    def take(self, rows: Array) -> "Prediction":
        """Those of the examples at these positions."""
        chances = self.probabilities
        return Prediction(self.labels[rows], None if chances is None else chances[rows])


class Cost(NamedTuple):
    seconds: float
    bytes: int
    scratch_bytes: int = 0
    """The most that checkpoints take meanwhile."""
    feature_seconds: float = 0.0
    """For frozen features, unless they are cached. Folds and seeds share them."""


@dataclass
class Context:
    """What the harness lends to a model."""

    device: Device
    scratch: Path
    """A folder for checkpoints. It outlives an interruption, and goes when the fit is stored."""
    cache: Path
    """A folder that all fits share."""
    extra_seconds: float = 0.0
    """Added to a fit's recorded time, such as for the work before an interruption."""

    def remember(self, key: object, compute: Callable[[], Any]) -> Any:
        """A JSON value that is costly to get, computed once for each JSON key."""
        name = digest(key)
        path = self.cache / "remembered" / name[:2] / f"{name}.json"
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError):
            pass
        value = compute()
        with replacing(path) as draft:
            draft.write_text(json.dumps(value))
        return value

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Leave work that all fits share out of the time of the one that happens to do it."""
        started = time.monotonic()
        yield
        self.extra_seconds -= time.monotonic() - started


class Model(ABC, Generic[S]):
    """One fit of a system. The harness makes a new one for each fold and seed."""

    def __init__(self, settings: S, tasks: Sequence[Task], context: Context) -> None:
        self.settings = settings
        self.tasks = {task.name: task for task in tasks}
        self.context = context
        self.facts: dict[str, Any] = {}
        """JSON values to record with the fit, such as `parameters`."""
        self.usage: Counter[str] = Counter()
        """What `predict` used up, such as tokens. A run reports the sums."""

    @abstractmethod
    def fit(self, train: Split, validation: Split) -> None:
        """Learn from `train`. `validation` is empty unless the settings hold some rows out."""

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> Outputs:
        """For each task, the probabilities of its labels; or whatever your `decode` takes."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `predict` needs into an empty folder, without pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote."""

    def share_read(self, examples: Sequence[Example]) -> Sequence[float]:
        """For each example, the share of its answer that `predict` reads: by default, all."""
        return [1.0] * len(examples)

    def estimate(self, examples: Sequence[Example]) -> Cost | None:
        """The time and disk that a fit on these examples would take, if worth a mention."""
        return None

    def estimate_usage(self, train: Split, examples: Sequence[Example]) -> Counter[str]:
        """For a dry run, what predicting these after a fit on `train` would add to `usage`."""
        return Counter()

    # The rest acts on stored outputs, on a model that is neither fitted nor loaded.

    def combine(self, members: Sequence[Outputs]) -> Outputs:
        """The outputs of an ensemble: by default, the mean."""
        return {name: np.mean([each[name] for each in members], axis=0) for name in members[0]}

    def calibrate(self, outputs: Outputs, validation: Split) -> dict[str, Any]:
        """Choose values of `Decoding` settings on validation outputs. `decode` then has them."""
        return {}

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        """The labels for each task: by default, the most probable."""
        return {
            task: Prediction(outputs[task].argmax(axis=1), outputs[task]) for task in self.tasks
        }
