"""Run a Hugging Face model of any architecture over windows, with little padding."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GradientCheckpointingLayer

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.runner.device import recomputed, send
from clarity_bench.runner.tokens import Tokens

PADDING = 0.1
"""The largest share of a padded row that may be padding."""


def check_length(config: Any, length: int, first_position: int) -> None:
    limit = getattr(config, "max_position_embeddings", length + first_position) - first_position
    if length > limit and getattr(config, "position_biased_input", True):
        raise BenchError(
            f"A window has {length} tokens, and this encoder takes {limit}. "
            "Set a shorter one with --set; `bench systems NAME` lists the settings."
        )


class Backbone(nn.Module):
    """Any architecture, on groups of windows with about the same length."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        self.checkpointing = False
        self.frozen_layers = 0
        # RoBERTa and its kin count positions from just after the padding index.
        table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        self.first_position = 0 if padding is None else padding + 1

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        """[windows, width] states at position 0, or [tokens, width] states of all tokens."""
        states = {}
        for rows, output in self.run_padded(windows):
            for row, state in zip(rows, output.last_hidden_state, strict=True):
                states[row] = state[: 1 if first_only else len(windows[row])]
        return torch.cat([states[row] for row in range(len(windows))])

    def layer_states(self, windows: Sequence[Tokens], layers: Sequence[int]) -> Tensor:
        """[tokens, layers, width]: the outputs of these layers, which count from 1."""
        states = {}
        for rows, output in self.run_padded(windows, output_hidden_states=True):
            chosen = torch.stack([output.hidden_states[layer] for layer in layers], dim=2)
            for row, state in zip(rows, chosen, strict=True):
                states[row] = state[: len(windows[row])]
        return torch.cat([states[row] for row in range(len(windows))])

    def run_padded(
        self, windows: Sequence[Tokens], **options: object
    ) -> Iterator[tuple[list[int], Any]]:
        """For each group of windows, their positions in `windows` and the model's output."""
        groups: list[list[int]] = []
        for row in sorted(range(len(windows)), key=lambda row: -len(windows[row])):
            if not groups or len(windows[row]) < (1 - PADDING) * len(windows[groups[-1][0]]):
                groups.append([])
            groups[-1].append(row)
        for rows in groups:
            ids, segments, mask = np.zeros((3, len(rows), len(windows[rows[0]])), dtype=np.int64)
            ids[:] = getattr(self.config, "pad_token_id", None) or 0
            for place, row in enumerate(rows):
                span = place, slice(len(windows[row]))
                ids[span], segments[span], mask[span] = windows[row].ids, windows[row].segments, 1
            inputs = {"input_ids": ids, "attention_mask": mask}
            if self.has_segments:
                inputs["token_type_ids"] = segments
            tensors = {name: self.send(array) for name, array in inputs.items()}
            yield rows, self.model(**tensors, **options)

    @property
    def layers(self) -> nn.ModuleList:
        for module in self.model.modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.config.num_hidden_layers:
                return module
        raise BenchError(
            f"The layers of {self.config.model_type} share their weights, so they can't be frozen "
            "in part. Use --set frozen_layers=0."
        )

    def freeze(self, count: int) -> None:
        """Train only the layers above the lowest `count`. The rest runs without dropout."""
        if count > len(self.layers):
            raise BenchError(
                f"The encoder has {len(self.layers)} layers, so {count} can't be frozen. "
                "Lower frozen_layers."
            )
        self.frozen_layers = count
        for parameter in {*self.model.parameters()} - {*self.layers[count:].parameters()}:
            parameter.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_layers:
            self.model.eval()
            self.layers[self.frozen_layers :].train(mode)
        return self

    def firsts(self, hidden: Tensor, lengths: Sequence[int]) -> Tensor:
        """Of the states of all tokens, that at position 0 of each window."""
        return hidden[self.send(np.cumsum([0, *lengths[:-1]]))]

    def send(self, array: Array) -> Tensor:
        return send(array, self.model.device)

    @property
    def has_segments(self) -> bool:
        return getattr(self.config, "type_vocab_size", 0) > 1

    def check_length(self, length: int) -> None:
        check_length(self.config, length, self.first_position)

    def checkpoint_layers(self) -> None:
        """From now on, redo each layer's activations for the gradient rather than hold them."""
        self.checkpointing = True
        for layer in self.model.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.forward = partial(recomputed, layer.forward)
