"""The training loop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from clarity_bench.data.split import Split
from clarity_bench.errors import Diverged
from clarity_bench.progress import say, track
from clarity_bench.runner.batching import Item
from clarity_bench.runner.checkpoint import Checkpoint
from clarity_bench.scoring.metrics import macro_f1
from clarity_bench.settings import NeuralSettings

if TYPE_CHECKING:
    from clarity_bench.runner.model import NeuralModel

GPU_STEPS_PER_CHECK = 50
"""Reading the loss makes the host wait for the GPU, so it is done seldom."""


def rate_factor(step: int, steps: int, settings: NeuralSettings) -> float:
    warmup = math.ceil(settings.warmup * steps)
    if step < warmup:
        return step / warmup
    return (steps - step) / (steps - warmup) if settings.schedule == "linear" else 1.0


def make_optimizer(model: "NeuralModel[Any]") -> torch.optim.AdamW:
    settings = model.settings
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in model.network.named_parameters():
        if parameter.requires_grad:
            peak = settings.learning_rate * model.rate_multiplier(name)
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((peak, decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": p, "peak": peak, "weight_decay": decay} for (peak, decay), p in groups.items()],
        fused=True,
    )


class Trainer:
    def __init__(self, model: "NeuralModel[Any]", train: Split, validation: Split) -> None:
        self.model, self.network, self.validation = model, model.network, validation
        self.settings: NeuralSettings = model.settings
        self.items = [
            replace(item, windows=model.training_windows(item.windows))
            for item in model.items(train.examples)
        ]
        self.validation_items = model.items(validation.examples)
        self.labels = {task: train.labels(task) for task in model.tasks}
        self.optimizer = make_optimizer(model)
        self.epoch_steps: int = math.ceil(len(train) / self.settings.batch_size)
        self.steps = self.epoch_steps * self.settings.epochs
        frozen = {name for name, p in self.network.named_parameters() if not p.requires_grad}
        weights = {k: v for k, v in self.network.state_dict().items() if k not in frozen}
        path = model.context.scratch / "checkpoint.safetensors"
        self.checkpoint = Checkpoint(path, weights, self.optimizer)

    def run(self) -> dict[str, Any]:
        """Train, leave the best epoch's weights in the network, and give the facts of the fit."""
        self.checkpoint.restore()
        history = self.checkpoint.history
        self.model.context.extra_seconds += history.seconds
        with track("Training", self.steps, len(history.epochs) * self.epoch_steps) as advance:
            while not self.is_finished():
                started = time.monotonic()
                figures = {"loss": self.train_epoch(len(history.epochs), advance)}
                figures |= self.validate()
                history.epochs.append(figures)
                if self.is_best(figures):
                    self.checkpoint.keep_best()
                seconds = time.monotonic() - started
                history.seconds += seconds
                if not self.is_finished():
                    self.checkpoint.save_if_due(seconds)
                summary = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
                say(f"Epoch {len(history.epochs)}/{self.settings.epochs}: {summary}")
        self.checkpoint.set_weights(self.checkpoint.best)
        self.network.zero_grad()
        return {"epochs": history.epochs, "best_epoch": history.best_epoch}

    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        # All chance in an epoch follows from the seed and the epoch, so a resume repeats it.
        rng = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        order = rng.permutation(len(self.items))
        labels = {t: self.network.encoder.send(each[order]) for t, each in self.labels.items()}
        period = GPU_STEPS_PER_CHECK if self.network.device.kind == "cuda" else 1
        total = torch.zeros((), device=self.network.device.id)
        for index in range(self.epoch_steps):
            span = slice(index * self.settings.batch_size, (index + 1) * self.settings.batch_size)
            items = [self.items[row] for row in order[span]]
            targets = {task: shuffled[span] for task, shuffled in labels.items()}
            total += self.step(epoch * self.epoch_steps + index, items, targets)
            if (self.epoch_steps - 1 - index) % period == 0 and not total.isfinite():
                raise diverged(epoch)
            advance(1)
        return float(total) / self.epoch_steps

    def step(
        self, number: int, items: Sequence[Item], targets: dict[str, torch.Tensor]
    ) -> torch.Tensor:
        loss = self.network.backpropagate(items, targets, self.model.loss)
        if self.settings.clip is not None:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(number, self.steps, self.settings)
        self.optimizer.step()
        return loss

    def validate(self) -> dict[str, float]:
        """Each task's macro-F1 on the validation part."""
        if not self.validation_items:
            return {}
        outputs = self.model.infer(self.validation_items, lambda tokens: None)
        if any(np.isnan(array).any() for array in outputs.values()):
            raise diverged(len(self.checkpoint.history.epochs))
        return {
            f"validation {task}": macro_f1(prediction.labels, self.validation.gold[task])
            for task, prediction in self.model.decode(outputs).items()
        }

    def is_best(self, figures: dict[str, float]) -> bool:
        """Whether the tasks' mean gained strictly. Without validation, the latest epoch is best."""
        history = self.checkpoint.history
        if not history.best_epoch or not self.validation_items:
            return True
        best = history.epochs[history.best_epoch - 1]
        scores = [name for name in figures if name != "loss"]
        return sum(figures[name] for name in scores) > sum(best[name] for name in scores)

    def is_finished(self) -> bool:
        history = self.checkpoint.history
        done = len(history.epochs)
        return done == self.settings.epochs or done - history.best_epoch == self.settings.patience


def diverged(epoch: int) -> Diverged:
    return Diverged(
        f"Training diverged in epoch {epoch + 1}: the loss or the outputs became NaN or infinite. "
        "Try a lower rate (--set learning_rate=...) or --set precision=fp32."
    )
