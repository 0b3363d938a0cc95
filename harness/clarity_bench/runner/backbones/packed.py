"""What the architectures share that can run on windows laid end to end, without padding."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clarity_bench.runner.backbones.padded import Backbone
from clarity_bench.runner.device import recomputed
from clarity_bench.runner.tokens import Tokens


class Packed(Backbone, ABC):
    """It can also start and stop at any layer, so the states under frozen layers can be kept."""

    @abstractmethod
    def run_layers(self, hidden: Tensor, lengths: Sequence[int], start: int, stop: int) -> Tensor:
        """From the [tokens, width] output of layer `start`, that of layer `stop`."""

    def forward(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        return self.above(self.embed(windows), list(map(len, windows)), 0, first_only)

    def below(self, windows: Sequence[Tokens], layer: int) -> Tensor:
        """The output of this layer, for `above` to go on from."""
        return self.run_layers(self.embed(windows), list(map(len, windows)), 0, layer)

    def above(self, hidden: Tensor, lengths: Sequence[int], layer: int, first_only: bool) -> Tensor:
        """What `forward` gives, from the output of this layer."""
        hidden = self.finish(self.run_layers(hidden, lengths, layer, len(self.layers)))
        return self.firsts(hidden, lengths) if first_only else hidden

    def layer_states(self, windows: Sequence[Tokens], layers: Sequence[int]) -> Tensor:
        hidden, states = self.embed(windows), {}
        for start, stop in pairwise(sorted({0, *layers})):
            hidden = self.run_layers(hidden, list(map(len, windows)), start, stop)
            states[stop] = self.finish(hidden) if stop == len(self.layers) else hidden
        return torch.stack([states[layer] for layer in layers], dim=1)

    def embed(self, windows: Sequence[Tokens]) -> Tensor:
        columns = [(each.ids, each.segments * self.has_segments) for each in windows]
        ids, segments = self.send(np.concatenate(columns, axis=1).astype(np.int64)[:, None])
        positions = self.positions(list(map(len, windows)))
        hidden: Tensor = self.model.embeddings(
            input_ids=ids, token_type_ids=segments, position_ids=positions
        )
        if hidden.is_cpu and torch.is_autocast_enabled("cpu"):
            # Autocast would keep the sums between layers in fp32, and convert for every product.
            hidden = hidden.to(torch.get_autocast_dtype("cpu"))
        return hidden.squeeze(0)

    def positions(self, lengths: Sequence[int]) -> Tensor:
        """[1, tokens]: each token's position within its window."""
        return self.send(np.concatenate(list(map(np.arange, lengths)))[None] + self.first_position)

    def finish(self, hidden: Tensor) -> Tensor:
        """Whatever follows the last layer."""
        return hidden

    def run_layer(self, apply: Callable[..., Tensor], *arguments: Any) -> Tensor:
        if self.training and self.checkpointing:
            apply = partial(recomputed, apply)
        return apply(*arguments)
