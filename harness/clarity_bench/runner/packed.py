"""The architectures that can run on windows laid end to end, without padding."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface

from clarity_bench.errors import BenchError
from clarity_bench.runner.attention import Attention, Together, choose_attention
from clarity_bench.runner.dropout import replace_dropouts
from clarity_bench.runner.encoders import Encoder
from clarity_bench.runner.tokens import Tokens

OUT_OF_REACH = -1e9
"""Finite, so that padding with nothing in its reach gives no NaN."""


class Packed(Encoder):
    def pack(self, windows: Sequence[Tokens]) -> Tensor:
        """[3, 1, tokens]: the ids, segments and positions of the windows, end to end."""
        columns = [
            (each.ids, each.segments * self.has_segments, np.arange(len(each))) for each in windows
        ]
        packed = np.concatenate(columns, axis=1)
        packed[2] += self.first_position
        return self.send(packed[:, None])

    def embed(self, windows: Sequence[Tokens]) -> Tensor:
        ids, segments, positions = self.pack(windows)
        hidden: Tensor = self.model.embeddings(
            input_ids=ids, token_type_ids=segments, position_ids=positions
        )
        return hidden.squeeze(0)

    def run_layer(self, apply: Callable[..., Tensor], *arguments: Any) -> Tensor:
        if self.training and self.checkpointing:
            apply = partial(checkpoint, apply, use_reentrant=False)
        return apply(*arguments)


class Bert(Packed):
    """BERT and RoBERTa. Where only position 0 is used, the last layer computes no other."""

    compiled = False

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        lengths = [len(window) for window in windows]
        hidden = self.embed(windows)
        compiled = self.compiled and self.training
        apply = compiled_bert_layer() if compiled else bert_layer
        attention = (Together if compiled else choose_attention)(lengths, hidden.device)
        *layers, last = self.model.encoder.layer
        for layer in layers:
            hidden = self.run_layer(apply, layer, hidden, attention)
        first = self.firsts(hidden, lengths) if first_only else None
        return self.run_layer(bert_layer, last, hidden, attention, first)


def bert_layer(
    layer: Any, hidden: Tensor, attention: Attention, first: Tensor | None = None
) -> Tensor:
    """The output for all tokens, or for the `first` of each window."""
    heads = layer.attention.self
    shape = heads.num_attention_heads, heads.attention_head_size
    rate = heads.dropout.p if layer.training else 0.0
    if first is not None:
        query = heads.query(first).unflatten(1, shape)
        context = attention.from_first(query, hidden, heads.key, heads.value, rate)
        return _feed_forward(layer, context, first)
    projections = heads.query, heads.key, heads.value
    query, key, value = (each(hidden).unflatten(1, shape) for each in projections)
    return _feed_forward(layer, attention(query, key, value, rate), hidden)


@cache
def compiled_bert_layer() -> Any:
    """Weights and sizes are its inputs, so all layers, batches and folds share the code."""
    return torch.compile(bert_layer, dynamic=True)


def _feed_forward(layer: Any, context: Tensor, hidden: Tensor) -> Tensor:
    attended = layer.attention.output(context.flatten(1), hidden)
    output: Tensor = layer.output(layer.intermediate(attended), attended)
    return output


class Deberta(Packed):
    """DeBERTa-v3. A layer projects only the distances that occur, once for all windows."""

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        lengths = [len(window) for window in windows]
        stack, hidden = self.model.encoder, self.embed(windows)
        table = stack.get_rel_embedding()
        buckets = stack.get_rel_pos(torch.empty(max(lengths), 0))[0]
        rows = (buckets + len(table) // 2).clamp(0, len(table) - 1).numpy()
        distances, rows = table[rows.min() : rows.max() + 1], self.send(rows - rows.min())
        attention = choose_attention(lengths, hidden.device)
        for layer in stack.layer:
            hidden = self.run_layer(self.layer, layer, hidden, attention, distances, rows)
        return self.firsts(hidden, lengths) if first_only else hidden

    @staticmethod
    def layer(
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
        return _feed_forward(layer, attention(query, key, value, rate, bias), hidden)


class ModernBert(Packed):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        AttentionInterface.register("clarity_bench_packed", self.attention)
        model.set_attn_implementation("clarity_bench_packed")

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        lengths = [len(window) for window in windows]
        ids, _, positions = self.pack(windows)
        attend = choose_attention(lengths, ids.device)
        output = self.model(input_ids=ids, position_ids=positions, attend=attend)
        hidden: Tensor = output.last_hidden_state.squeeze(0)
        return self.firsts(hidden, lengths) if first_only else hidden

    @staticmethod
    def attention(module: Any, *tensors: Tensor, **options: Any) -> tuple[Tensor, None]:
        def band(q: Tensor, k: Tensor) -> Tensor:
            position = torch.arange(q.shape[2], device=q.device)
            far: Tensor = (position[:, None] - position).abs() > module.config.local_attention // 2
            return far.to(q.dtype) * OUT_OF_REACH

        query, key, value = (tensor.squeeze(0).transpose(0, 1) for tensor in tensors[:3])
        bias = band if module.sliding_window else None
        return options["attend"](query, key, value, options["dropout"], bias)[None], None


def wrap(model: Any, *, compiled: bool = False) -> Encoder:
    replace_dropouts(model)
    encoder = _architecture(model.config)(model)
    if isinstance(encoder, Bert):
        encoder.compiled = compiled
    elif compiled:
        raise BenchError(f"compile is for BERT and RoBERTa, not for {model.config.model_type}.")
    return encoder


def _architecture(config: Any) -> type[Encoder]:
    match config.to_dict():
        case {"is_decoder": True}:
            return Encoder
        case {"model_type": "bert" | "roberta" | "xlm-roberta"}:
            return Bert
        case {"model_type": "modernbert"}:
            return ModernBert
        case {
            "model_type": "deberta-v2",
            "relative_attention": True,
            "share_att_key": True,
            "pos_att_type": [_, _],
        } if not getattr(config, "conv_kernel_size", 0):
            return Deberta
    return Encoder
