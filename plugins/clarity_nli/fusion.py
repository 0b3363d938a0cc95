"""Sections 3.1 and 3.2: the pair's encoding, its NLI features, and how the two are joined."""

import re
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from clarity_bench import (
    Array,
    BenchError,
    Example,
    NeuralModel,
    States,
    Tensors,
    Tokens,
    classify_pairs,
)
from clarity_nli.settings import NliSettings

S = TypeVar("S", bound=NliSettings)
RELATIONS = ("contradiction", "neutral", "entailment")
ADAPTER_WIDTH = 32
# Such as "THE PRESIDENT.", "PRESIDENT:" or "President Peña Nieto.". Only test answers have one.
SPEAKER = re.compile(
    r"\s*(?i:(?:the )?(?:president|prime minister))(?: [A-Z][\w'-]*){0,2}[.:]\s+(?=\S)"
)


def without_speaker(answer: str) -> str:
    tag = SPEAKER.match(answer)
    return answer[tag.end() :] if tag else answer


class Fusion(nn.Module):
    """z = [h || a * MLP(p)], with the gate a = sigmoid(Wh + b); or [h || p]; or h alone."""

    def __init__(self, width: int, settings: NliSettings) -> None:
        super().__init__()
        self.kind = settings.fusion
        self.width = width + {"none": 0, "concat": len(RELATIONS), "gate": ADAPTER_WIDTH}[self.kind]
        self.dropout = nn.Dropout(settings.dropout)
        if self.kind == "gate":
            self.gate = nn.Linear(width, 1)
            self.adapter = nn.Sequential(
                nn.Linear(len(RELATIONS), ADAPTER_WIDTH),
                nn.ReLU(),
                nn.Dropout(0.1),
                nn.Linear(ADAPTER_WIDTH, ADAPTER_WIDTH),
                nn.ReLU(),
            )

    def forward(self, states: States) -> Tensor:
        nli = states.features  # without fusion, it has no columns
        if self.kind == "gate":
            nli = self.gate(states.first).sigmoid() * self.adapter(nli)
        fused: Tensor = self.dropout(torch.cat([states.first, nli], dim=1))
        return fused


class Heads(nn.Module):
    def __init__(self, fusion: Fusion, **heads: nn.Module) -> None:
        super().__init__()
        self.fusion, self.heads = fusion, nn.ModuleDict(heads)

    def forward(self, states: States) -> Tensors:
        fused = self.fusion(states)
        return {name: head(fused) for name, head in self.heads.items()}


class NliModel(NeuralModel[S]):
    def texts(self, example: Example) -> tuple[str, str]:
        question = example.question if self.settings.question == "sub" else example.full_question
        return question, without_speaker(example.answer)

    def encode(self, example: Example) -> list[Tokens]:
        return [self.tokenize(*self.texts(example), limit=self.settings.max_length)]

    def features(self, examples: Sequence[Example]) -> Array | None:
        """The answer is the premise, and the question the hypothesis."""
        settings = self.settings
        if settings.fusion == "none":
            return None
        pairs = [(answer, question) for question, answer in map(self.texts, examples)]
        found = classify_pairs(self.context, settings.nli_model, pairs, settings.nli_length)
        if set(found) != set(RELATIONS):
            raise BenchError(
                f"{settings.nli_model} has the labels {', '.join(found)}. Set nli_model to one "
                f"whose configuration names {', '.join(RELATIONS)}."
            )
        return np.column_stack([found[relation] for relation in RELATIONS])

    def outputs(self, logits: Tensors) -> Tensors:
        """Logits, because an ensemble of seeds averages those (section 3.3)."""
        return logits
