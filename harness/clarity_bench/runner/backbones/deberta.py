"""DeBERTa-v3, packed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clarity_bench.base.arrays import Array
from clarity_bench.runner.backbones.attention import Attention, choose_attention
from clarity_bench.runner.backbones.bert import feed_forward
from clarity_bench.runner.backbones.packed import Packed


class Deberta(Packed):
    """A layer projects only the distances that occur, once for all windows."""

    table_rows: Array = np.empty((0, 0), dtype=np.int64)
    """For tokens i and j, the row of the table of distances. It grows with the longest window."""

    def run_layers(self, hidden: Tensor, lengths: Sequence[int], start: int, stop: int) -> Tensor:
        stack, longest = self.model.encoder, max(lengths)
        table = stack.get_rel_embedding().to(hidden.dtype)
        if longest > len(self.table_rows):
            buckets = stack.get_rel_pos(torch.empty(longest, 0))[0]
            self.table_rows = (buckets + len(table) // 2).clamp(0, len(table) - 1).numpy()
        used = self.table_rows[:longest, :longest]
        distances, rows = table[used.min() : used.max() + 1], self.send(used - used.min())
        attention = choose_attention(lengths, hidden.device)
        for layer in self.layers[start:stop]:
            hidden = self.run_layer(_layer, layer, hidden, attention, distances, rows)
        return hidden


def _layer(
    layer: Any, hidden: Tensor, attention: Attention, distances: Tensor, rows: Tensor
) -> Tensor:
    """`rows[i, j]` is the row of `distances` for tokens i and j."""
    heads = layer.attention.self
    size = heads.attention_head_size
    both = torch.cat([hidden, heads.pos_dropout(distances)])
    parts = [len(hidden), len(distances)]
    # A score is a sum of three products, which is why the queries shrink by the root of 3.
    queries = heads.query_proj(both).unflatten(1, (-1, size)) * 3**-0.5
    keys = heads.key_proj(both).unflatten(1, (-1, size))
    (query, far_query), (key, far_key) = queries.split(parts), keys.split(parts)
    far_query, far_key = (each.permute(1, 2, 0) * size**-0.5 for each in (far_query, far_key))

    def bias(q: Tensor, k: Tensor) -> Tensor:
        index = rows[: q.shape[2], : q.shape[2]].expand(*q.shape[:3], -1)
        to_place = torch.gather(q @ far_key, -1, index)
        return to_place + torch.gather(k @ far_query, -1, index.mT).mT

    value = heads.value_proj(hidden).unflatten(1, (-1, size))
    rate = heads.dropout.p if layer.training else 0.0
    return feed_forward(layer, attention(query, key, value, rate, bias), hidden)
