"""Run a Hugging Face encoder over windows: packed where its architecture allows, else padded."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, GradientCheckpointingLayer

from clarity_bench.errors import BenchError
from clarity_bench.model import Array
from clarity_bench.runner.attention import attend
from clarity_bench.runner.dropout import replace_dropouts
from clarity_bench.runner.tokens import Tokens

PADDING = 0.1
"""The largest share of a padded row that may be padding."""


class Encoder(nn.Module):
    """Any architecture, on groups of windows with about the same length."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        self.checkpointing = False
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

    def run_padded(self, windows: Sequence[Tokens]) -> Iterator[tuple[list[int], Any]]:
        groups: list[list[int]] = []
        for row in sorted(range(len(windows)), key=lambda row: -len(windows[row])):
            if not groups or len(windows[row]) < (1 - PADDING) * len(windows[groups[-1][0]]):
                groups.append([])
            groups[-1].append(row)
        for rows in groups:
            ids, segments, mask = np.zeros((3, len(rows), len(windows[rows[0]])), dtype=np.int64)
            ids[:] = self.config.pad_token_id or 0
            for place, row in enumerate(rows):
                span = place, slice(len(windows[row]))
                ids[span], segments[span], mask[span] = windows[row].ids, windows[row].segments, 1
            inputs = {"input_ids": ids, "attention_mask": mask}
            if self.has_segments:
                inputs["token_type_ids"] = segments
            yield rows, self.model(**{name: self.send(array) for name, array in inputs.items()})

    def pack(self, windows: Sequence[Tokens]) -> Tensor:
        """[3, 1, tokens]: the ids, segments and positions of the windows, end to end."""
        columns = [
            (each.ids, each.segments * self.has_segments, np.arange(len(each))) for each in windows
        ]
        packed = np.concatenate(columns, axis=1)
        packed[2] += self.first_position
        return self.send(packed[:, None])

    def send(self, array: Array) -> Tensor:
        device = self.model.device
        return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")

    @property
    def has_segments(self) -> bool:
        return getattr(self.config, "type_vocab_size", 0) > 1

    def check_length(self, length: int) -> None:
        limit = getattr(self.config, "max_position_embeddings", length) - self.first_position
        if length > limit and getattr(self.config, "position_biased_input", True):
            raise BenchError(
                f"A window has {length} tokens, and this encoder takes {limit}. "
                "Set a shorter one with --set; `bench systems NAME` lists the settings."
            )

    def checkpoint_layers(self) -> None:
        """From now on, redo each layer's activations for the gradient rather than hold them."""
        self.checkpointing = True
        for layer in self.model.modules():
            if isinstance(layer, GradientCheckpointingLayer):
                layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


class PackedBert(Encoder):
    """BERT and RoBERTa. Where only position 0 is used, the last layer computes no other."""

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        lengths = [len(window) for window in windows]
        ids, segments, positions = self.pack(windows)
        hidden: Tensor = self.model.embeddings(
            input_ids=ids, token_type_ids=segments, position_ids=positions
        ).squeeze(0)
        apply = self.apply_layer
        if self.training and self.checkpointing:
            apply = partial(checkpoint, apply, use_reentrant=False)
        *layers, last = self.model.encoder.layer
        for layer in layers:
            hidden = apply(layer, hidden, hidden, lengths)
        wanted = hidden[self.send(starts(lengths))] if first_only else hidden
        return apply(last, wanted, hidden, lengths)

    def apply_layer(self, layer: Any, wanted: Tensor, hidden: Tensor, lengths: list[int]) -> Tensor:
        heads = layer.attention.self
        projections = heads.query(wanted), heads.key(hidden), heads.value(hidden)
        query, key, value = (p.unflatten(1, (heads.num_attention_heads, -1)) for p in projections)
        context = attend(query, key, value, lengths, heads.dropout.p if self.training else 0.0)
        attended = layer.attention.output(context.flatten(1), wanted)
        output: Tensor = layer.output(layer.intermediate(attended), attended)
        return output


class PackedModernBert(Encoder):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        AttentionInterface.register("clarity_bench_packed", self.attention)
        model.set_attn_implementation("clarity_bench_packed")

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        lengths = [len(window) for window in windows]
        ids, _, positions = self.pack(windows)
        output = self.model(input_ids=ids, position_ids=positions, lengths=lengths)
        hidden: Tensor = output.last_hidden_state.squeeze(0)
        return hidden[self.send(starts(lengths))] if first_only else hidden

    @staticmethod
    def attention(module: Any, *tensors: Tensor, **options: Any) -> tuple[Tensor, None]:
        query, key, value = (tensor.squeeze(0).transpose(0, 1) for tensor in tensors[:3])
        reach = module.config.local_attention // 2 if module.sliding_window else None
        return attend(query, key, value, options["lengths"], options["dropout"], reach)[None], None


def starts(lengths: Sequence[int]) -> Array:
    return np.cumsum([0, *lengths[:-1]])


PACKED: dict[str, type[Encoder]] = {
    "bert": PackedBert,
    "roberta": PackedBert,
    "xlm-roberta": PackedBert,
    "modernbert": PackedModernBert,
}


def wrap(model: Any) -> Encoder:
    replace_dropouts(model)
    is_causal = getattr(model.config, "is_decoder", False)
    return (Encoder if is_causal else PACKED.get(model.config.model_type, Encoder))(model)
