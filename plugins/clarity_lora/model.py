"""The prompt, the adapters and the head. A coarser task's label follows from the finer one's."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from clarity_bench import (
    Example,
    Loss,
    NeuralModel,
    Outputs,
    Prediction,
    States,
    Task,
    Tensors,
    Tokens,
    cross_entropy,
    needs_extra,
)
from clarity_lora import LoraSettings

with needs_extra("lora"):
    import peft

CLOSING = "\nThe kind of reply:"
"""Every input ends in this, so that the head always reads the same token."""
HALF_PRECISION = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Head(nn.Module):
    def __init__(self, width: int, tasks: list[Task]) -> None:
        super().__init__()
        self.names = [task.name for task in tasks]
        self.layers = nn.ModuleList(nn.Linear(width, len(task.labels)) for task in tasks)
        for parameter in self.parameters():  # a decoder's states are large
            nn.init.zeros_(parameter)

    def forward(self, states: States) -> Tensors:
        return {name: each(states.last) for name, each in zip(self.names, self.layers, strict=True)}


class Lora(NeuralModel[LoraSettings]):
    all_tokens = True

    @cached_property
    def learned(self) -> list[Task]:
        """The tasks that don't follow from another of the tasks."""
        return [task for task in self.tasks.values() if task.derived_from not in self.tasks]

    def load_backbone(self, **options: Any) -> Any:
        """On a GPU the frozen weights are in half precision, so that 8B of them fit in 24 GB."""
        settings, device = self.settings, self.context.device
        if device.kind == "cuda" and settings.precision == device.precision:
            options = {"dtype": HALF_PRECISION[settings.precision]} | options
        adapters = peft.LoraConfig(
            r=settings.rank, lora_alpha=settings.alpha, target_modules="all-linear"
        )
        return peft.get_peft_model(super().load_backbone(**options), adapters)

    def encode(self, example: Example) -> list[Tokens]:
        """The sub-question, the whole turn, then the answer, each cut to its share."""
        size = self.settings.max_length
        parts = [self.tokenize(f"Question: {example.question}")[: size // 4]]
        if self.settings.whole_turn:
            parts.append(
                self._continuation(f"\nAsked within: {example.full_question}")[: size // 4]
            )
        closing = self._continuation(CLOSING)
        room = size - sum(map(len, parts)) - len(closing)
        parts += [self._continuation(f"\nAnswer: {example.answer}")[:room], closing]
        ids = np.concatenate([part.ids for part in parts])
        return [Tokens(ids, np.zeros(len(ids), dtype=np.int8))]

    def _continuation(self, text: str) -> Tokens:
        """Without the special tokens that start a text."""
        tokens = self.tokenize(text)
        return tokens[tokens.positions(0)]

    def head(self, width: int) -> Head:
        return Head(width, self.learned)

    def loss(self, logits: Tensors, targets: Tensors) -> list[Loss]:
        return [cross_entropy(logits[task.name], targets[task.name]) for task in self.learned]

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        """A coarser label's probability is the sum of those under it."""
        chances = dict(outputs)
        for name, task in self.tasks.items():
            if task.derived_from in outputs:
                parents = task.parents(self.tasks[task.derived_from])
                chances[name] = outputs[task.derived_from] @ np.eye(len(task.labels))[parents]
        return super().decode(chances)
