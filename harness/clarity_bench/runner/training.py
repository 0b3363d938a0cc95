"""The training loop."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import Diverged
from clarity_bench.base.notices import say
from clarity_bench.base.progress import track
from clarity_bench.runner.batching import EncodedExample, pass_tokens, spans_within
from clarity_bench.runner.checkpoint import TrainingState
from clarity_bench.runner.losses import objective
from clarity_bench.runner.network import Network, Objective, Tensors
from clarity_bench.runner.settings import NeuralSettings

GPU_STEPS_PER_CHECK = 50
"""Reading the loss makes the host wait for the GPU, so it is done seldom."""


class Rows(NamedTuple):
    examples: Sequence[EncodedExample]
    targets: Mapping[str, Array]


class TrainingPlan(NamedTuple):
    """What a system decides about its training."""

    settings: NeuralSettings
    loss: Objective
    rate_multiplier: Callable[[str], float]
    score: Callable[[Tensors], dict[str, float]]
    """From the logits of the validation rows, each task's macro-F1."""


def rate_factor(step: int, steps: int, settings: NeuralSettings) -> float:
    warmup = math.ceil(settings.warmup * steps)
    if step < warmup:
        return step / warmup
    return (steps - step) / (steps - warmup) if settings.schedule == "linear" else 1.0


def make_optimizer(network: Network, plan: TrainingPlan) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            peak = plan.settings.learning_rate * plan.rate_multiplier(name)
            decay = plan.settings.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((peak, decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": p, "peak": peak, "weight_decay": decay} for (peak, decay), p in groups.items()],
        fused=True,
    )


class Trainer:
    def __init__(
        self, network: Network, plan: TrainingPlan, train: Rows, validation: Rows, scratch: Path
    ) -> None:
        self.network, self.plan, self.settings = network, plan, plan.settings
        self.train, self.validation = train, validation
        self.optimizer = make_optimizer(network, plan)
        self.trained = [each for each in network.parameters() if each.requires_grad]
        self.epochs = self.settings.planned_epochs(len(train.examples))
        self.epoch_steps = math.ceil(len(train.examples) / self.settings.batch_size)
        self.steps = self.epoch_steps * self.epochs
        self.state = TrainingState(scratch, network, self.optimizer)
        self.earlier_seconds = 0.0
        """The time spent before an interruption."""

    def run(self) -> dict[str, Any]:
        """Train, leave the best epoch's weights in the network, and give the facts of the fit."""
        state = self.state
        if state.restore():
            self.earlier_seconds = state.progress.seconds
            say(f"Resuming after step {state.progress.step} of {self.steps}.")
        progress = state.progress
        with track("Training", self.steps, progress.step) as advance:
            while not self.is_finished():
                figures = {"loss": self.train_epoch(advance), **self.validate()}
                progress.epochs.append(figures)
                state.loss.zero_()
                state.validated = {}
                if self.is_best(figures):
                    state.keep_best()
                if not self.is_finished() and state.is_due(if_cheap=True):
                    state.save()
                summary = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
                say(f"Epoch {len(progress.epochs)}/{self.epochs}: {summary}")
        self.network.set_weights(state.best)
        self.network.zero_grad()
        return {"epochs": progress.epochs, "best_epoch": progress.best_epoch}

    def train_epoch(self, advance: Callable[[int], None]) -> float:
        """Take the steps that are left of this epoch, and give its mean loss."""
        state, size = self.state, self.settings.batch_size
        epoch = len(state.progress.epochs)
        # All chance follows from the seed, the epoch and the step, so a resume repeats it.
        rng = np.random.default_rng([self.settings.seed, epoch])
        seeds = rng.integers(2**63, size=self.epoch_steps).tolist()
        order = rng.permutation(len(self.train.examples))
        send = self.network.encoder.send
        shuffled = {name: send(each[order]) for name, each in self.train.targets.items()}
        period = GPU_STEPS_PER_CHECK if self.network.device.kind == "cuda" else 1
        for index in range(state.progress.step - epoch * self.epoch_steps, self.epoch_steps):
            torch.manual_seed(seeds[index])
            span = slice(index * size, (index + 1) * size)
            examples = [self.train.examples[row] for row in order[span]]
            targets = {name: each[span] for name, each in shuffled.items()}
            state.loss += self.step(state.progress.step, examples, targets)
            state.progress.step += 1
            is_due = state.is_due()
            is_checked = is_due or (self.epoch_steps - 1 - index) % period == 0
            if is_checked and not state.loss.isfinite():
                raise diverged(epoch)
            if is_due:
                state.save()
            advance(1)
        return float(state.loss) / self.epoch_steps

    def step(
        self, number: int, examples: Sequence[EncodedExample], targets: Tensors
    ) -> torch.Tensor:
        loss = self.network.backpropagate(examples, targets, self.plan.loss)
        scaler = self.network.scaler
        scaler.unscale_(self.optimizer)
        if self.settings.clip is not None:
            torch.nn.utils.clip_grad_norm_(self.trained, self.settings.clip)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(number, self.steps, self.settings)
        scaler.step(self.optimizer)
        scaler.update()
        # Fused AdamW doesn't mark what it changes, and `Linear` goes by that mark.
        torch.autograd.graph.increment_version(self.trained)
        return loss

    def validate(self) -> dict[str, float]:
        """The loss and each task's macro-F1 on the validation rows."""
        if not self.validation.examples:
            return {}
        logits = self.validation_logits()
        if any(each.isnan().any() for each in logits.values()):
            raise diverged(len(self.state.progress.epochs))
        figures = self.validation_loss(logits) | self.plan.score(logits)
        return {f"validation {name}": value for name, value in figures.items()}

    @torch.no_grad()
    def validation_loss(self, logits: Tensors) -> dict[str, float]:
        """It is left out if the loss reads a logit that the head gives only in training."""
        send = self.network.encoder.send
        try:
            terms = self.plan.loss(
                {name: each.to(self.network.device.id) for name, each in logits.items()},
                {name: send(each) for name, each in self.validation.targets.items()},
            )
        except KeyError:
            return {}
        return {"loss": float(objective(terms, terms))}

    def validation_logits(self) -> Tensors:
        state, examples = self.state, self.validation.examples
        done = max(map(len, state.validated.values()), default=0)
        for span in spans_within(examples, pass_tokens(self.network.device)):
            if span.start >= done:
                logits = self.network.infer(examples[span])
                for name, earlier in state.validated.items():
                    logits[name] = torch.cat([earlier, logits[name]])
                state.validated = logits
                if state.is_due():
                    state.save()
        return state.validated

    def is_best(self, figures: dict[str, float]) -> bool:
        """Whether the tasks' mean gained strictly. Without validation, the latest epoch is best."""
        progress = self.state.progress
        if not progress.best_epoch or not self.validation.examples:
            return True
        best = progress.epochs[progress.best_epoch - 1]
        scores = [name for name in figures if name not in ("loss", "validation loss")]
        return sum(figures[name] for name in scores) > sum(best[name] for name in scores)

    def is_finished(self) -> bool:
        progress = self.state.progress
        done = len(progress.epochs)
        return done == self.epochs or done - progress.best_epoch == self.settings.patience


def diverged(epoch: int) -> Diverged:
    return Diverged(
        f"Training diverged in epoch {epoch + 1}: the loss or the outputs became NaN or infinite. "
        "Try a lower rate (--set learning_rate=...) or --set precision=fp32."
    )
