"""BERT, RoBERTa, XLM-R and ELECTRA, packed."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from clarity_bench.runner.backbones.attention import Attention, Together, choose_attention
from clarity_bench.runner.backbones.linear import project
from clarity_bench.runner.backbones.packed import Packed


class Bert(Packed):
    """Where only position 0 is used, the last layer computes no other."""

    compiled = False

    def run_layers(self, hidden: Tensor, lengths: Sequence[int], start: int, stop: int) -> Tensor:
        compiled = self.compiled and self.training and start >= self.frozen_layers
        apply = _compiled_layer() if compiled else _layer
        attention = (Together if compiled else choose_attention)(lengths, hidden.device)
        for layer in self.layers[start:stop]:
            hidden = self.run_layer(apply, layer, hidden, attention)
        return hidden

    def above(self, hidden: Tensor, lengths: Sequence[int], layer: int, first_only: bool) -> Tensor:
        if not first_only or layer == len(self.layers):
            return super().above(hidden, lengths, layer, first_only)
        hidden = self.run_layers(hidden, lengths, layer, len(self.layers) - 1)
        attention, first = choose_attention(lengths, hidden.device), self.firsts(hidden, lengths)
        return self.run_layer(_layer, self.layers[-1], hidden, attention, first)


def _layer(layer: Any, hidden: Tensor, attention: Attention, first: Tensor | None = None) -> Tensor:
    """The output for all tokens, or for the `first` of each window."""
    heads = layer.attention.self
    shape = heads.num_attention_heads, heads.attention_head_size
    rate = heads.dropout.p if layer.training else 0.0
    if first is not None:
        query = heads.query(first).unflatten(1, shape)
        context = attention.from_first(query, hidden, heads.key, heads.value, rate)
        return feed_forward(layer, context, first)
    projections = project(hidden, heads.query, heads.key, heads.value)
    query, key, value = (each.unflatten(1, shape) for each in projections)
    return feed_forward(layer, attention(query, key, value, rate), hidden)


@cache
def _compiled_layer() -> Any:
    """Weights and sizes are its inputs, so all layers, batches and folds share the code."""
    return torch.compile(_layer, dynamic=True)


def feed_forward(layer: Any, context: Tensor, hidden: Tensor) -> Tensor:
    """The part of a layer that follows its attention."""
    attended = layer.attention.output(context.flatten(1), hidden)
    output: Tensor = layer.output(layer.intermediate(attended), attended)
    return output
