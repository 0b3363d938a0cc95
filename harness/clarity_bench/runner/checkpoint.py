"""The state of a fit between two epochs, in one file that is replaced whole."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from clarity_bench.files import replacing
from clarity_bench.progress import say
from clarity_bench.runner.network import Tensors

MOST_LOST_SECONDS = 120
BYTES_PER_TRAINING_SECOND = 25e6
"""Writing this much to a disk of 500 MB/s adds 5% to the time."""


@dataclass
class History:
    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    seconds: float = 0.0


class Checkpoint:
    def __init__(self, path: Path, weights: Tensors, optimizer: torch.optim.Optimizer) -> None:
        self.path, self.weights, self.optimizer = path, weights, optimizer
        self.history = History()
        self.best: Tensors = {}
        self.saved_at = 0.0

    def keep_best(self) -> None:
        self.best.clear()  # first, so that the device never holds two copies
        self.best = {name: tensor.clone() for name, tensor in self.weights.items()}
        self.history.best_epoch = len(self.history.epochs)

    def set_weights(self, source: Tensors) -> None:
        for name, tensor in self.weights.items():
            tensor.copy_(source[name])

    def save_if_due(self, epoch_seconds: float) -> None:
        """Save if it is cheap, or if another epoch would put two minutes of work at risk."""
        history = self.history
        tensors = {f"weights/{name}": tensor for name, tensor in self.weights.items()}
        if history.best_epoch < len(history.epochs):
            tensors |= {f"best/{name}": tensor for name, tensor in self.best.items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
        unsaved = history.seconds - self.saved_at
        cheap = sum(t.nbytes for t in tensors.values()) < unsaved * BYTES_PER_TRAINING_SECOND
        if cheap or unsaved + epoch_seconds > MOST_LOST_SECONDS:
            with replacing(self.path) as draft:
                save_file(tensors, draft, {"history": json.dumps(asdict(history))})
            self.saved_at = history.seconds

    def restore(self) -> None:
        for draft in self.path.parent.glob(".*"):  # half written when a process was killed
            draft.unlink()
        if not self.path.exists():
            return
        groups: dict[str, Tensors] = {}
        try:
            with safe_open(self.path, "pt") as file:
                self.history = History(**json.loads(file.metadata()["history"]))
            for key, tensor in load_file(self.path).items():
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = tensor.clone()  # let go of the file
        except SafetensorError:
            say(f"Warning: {self.path} is damaged, so this fit starts again.")
            return
        weights = groups.pop("weights")
        self.set_weights(weights)
        self.best = groups.pop("best", weights)
        state = {int(index): tensors for index, tensors in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self.saved_at = self.history.seconds
        say(f"Resuming after epoch {len(self.history.epochs)}.")
