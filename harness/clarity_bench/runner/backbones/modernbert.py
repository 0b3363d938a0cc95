"""ModernBERT, packed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from clarity_bench.runner.backbones.attention import choose_attention
from clarity_bench.runner.backbones.packed import Packed
from clarity_bench.runner.tokens import Tokens

OUT_OF_REACH = -3e4
"""Finite, also in fp16, so that padding with nothing in its reach gives no NaN."""


class ModernBert(Packed):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        AttentionInterface.register("clarity_bench_packed", _attention)
        model.set_attn_implementation("clarity_bench_packed")

    def embed(self, windows: Sequence[Tokens]) -> Tensor:
        ids = self.send(np.concatenate([each.ids for each in windows], dtype=np.int64))
        hidden: Tensor = self.model.embeddings(input_ids=ids)
        return hidden

    def run_layers(self, hidden: Tensor, lengths: Sequence[int], start: int, stop: int) -> Tensor:
        positions, attend = self.positions(lengths), choose_attention(lengths, hidden.device)
        kinds = set(self.config.layer_types)
        rotations = {kind: self.model.rotary_emb(hidden, positions, kind) for kind in kinds}
        hidden = hidden.unsqueeze(0)
        for layer in self.layers[start:stop]:
            rotation = rotations[layer.attention_type]
            hidden = layer(hidden, position_embeddings=rotation, attend=attend)
        return hidden.squeeze(0)

    def finish(self, hidden: Tensor) -> Tensor:
        normalised: Tensor = self.model.final_norm(hidden)
        return normalised


def _attention(module: Any, *tensors: Tensor, **options: Any) -> tuple[Tensor, None]:
    def band(q: Tensor, k: Tensor) -> Tensor:
        position = torch.arange(q.shape[2], device=q.device)
        far: Tensor = (position[:, None] - position).abs() > module.config.local_attention // 2
        return far.to(q.dtype) * OUT_OF_REACH

    query, key, value = (tensor.squeeze(0).transpose(0, 1) for tensor in tensors[:3])
    bias = band if module.sliding_window else None
    return options["attend"](query, key, value, options["dropout"], bias)[None], None
