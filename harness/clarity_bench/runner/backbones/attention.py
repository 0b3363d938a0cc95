"""Attention over windows that lie end to end. Tensors are [tokens, heads, size]."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from clarity_bench.runner.backbones.dropout import draw_mask, dropout
from clarity_bench.runner.device import send

MOST_PADDED = 3
"""Padding may multiply the tokens by this much."""
CACHED_SCORES = 2**17
"""For each head, about as many scores as stay in a CPU's cache."""

Bias = Callable[[Tensor, Tensor], Tensor]
"""From [windows, heads, length, size] queries and keys, what to add to their scores."""


class Attention(ABC):
    """For one pass: each token attends within its own window. `rate` is the dropout."""

    @abstractmethod
    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, rate: float, bias: Bias | None = None
    ) -> Tensor:
        """The context of every token."""

    @abstractmethod
    def from_first(
        self, query: Tensor, hidden: Tensor, key: nn.Linear, value: nn.Linear, rate: float
    ) -> Tensor:
        """For one query in each window, over the keys and values of `hidden`."""


class Separate(Attention):
    """Window by window, without padding: the least arithmetic, which suits a CPU."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = list(lengths)

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, rate: float, bias: Bias | None = None
    ) -> Tensor:
        # The CPU's fused kernel has no dropout and no gradient for a bias, and is slow in bf16.
        trains_bias = bias is not None and key.requires_grad
        by_hand = key.is_cpu and (rate > 0 or trains_bias or key.dtype == torch.bfloat16)
        runs = []
        for length, same in groupby(self.lengths):
            count = len(list(same))
            most = max(1, CACHED_SCORES // length**2) if by_hand else count
            runs += [(length, min(most, count - done)) for done in range(0, count, most)]
        sizes = [length * count for length, count in runs]
        parts = zip(query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
        kernel = _ByHand.apply if by_hand else scaled_dot_product_attention
        outputs = []
        for (_, count), part in zip(runs, parts, strict=True):
            q, k, v = (tensor.unflatten(0, (count, -1)).transpose(1, 2) for tensor in part)
            mask = None if bias is None else bias(q, k)
            outputs.append(kernel(q, k, v, mask, rate).transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs)

    def from_first(
        self, query: Tensor, hidden: Tensor, key: nn.Linear, value: nn.Linear, rate: float
    ) -> Tensor:
        # q(Kh) = (qK)h and sum(p Vh) = V sum(p h), so no token's key or value is ever computed.
        to_key, to_value = (
            torch.column_stack([each.weight, each.bias]).unflatten(0, query.shape[1:])
            for each in (key, value)
        )
        probes = torch.einsum("whs,hsd->whd", query * query.shape[-1] ** -0.5, to_key)
        windows = nn.functional.pad(hidden, (0, 1), value=1).split(self.lengths)
        means = [
            dropout((probe @ window.T).softmax(-1), rate) @ window
            for probe, window in zip(probes, windows, strict=True)
        ]
        return torch.einsum("whd,hsd->whs", torch.stack(means), to_value)


class Together(Attention):
    """All windows in one masked call: the fewest kernels, which suits a GPU."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        real = np.arange(max(lengths)) < np.array(lengths)[:, None]
        self.real = send(real, device)
        self.padded = send(real.cumsum() - 1, device)
        self.packed = send(np.flatnonzero(real), device)

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, rate: float, bias: Bias | None = None
    ) -> Tensor:
        q, k, v = self.pad(query), self.pad(key), self.pad(value)
        mask = self.real[:, None, None]
        if bias is not None:
            mask = torch.where(mask, bias(q, k), -torch.inf)
        output = scaled_dot_product_attention(q, k, v, mask, rate)
        return output.transpose(1, 2).flatten(0, 1).index_select(0, self.packed)

    def from_first(
        self, query: Tensor, hidden: Tensor, key: nn.Linear, value: nn.Linear, rate: float
    ) -> Tensor:
        k, v = (self.pad(each(hidden).unflatten(1, query.shape[1:])) for each in (key, value))
        mask = self.real[:, None, None]
        return scaled_dot_product_attention(query[:, :, None], k, v, mask, rate).squeeze(2)

    def pad(self, tensor: Tensor) -> Tensor:
        rows = tensor.index_select(0, self.padded)
        return rows.view(*self.real.shape, *tensor.shape[1:]).transpose(1, 2)


def choose_attention(lengths: Sequence[int], device: torch.device) -> Attention:
    if device.type == "cpu" or len(lengths) * max(lengths) > MOST_PADDED * sum(lengths):
        return Separate(lengths)
    return Together(lengths, device)


def _rounded_up(length: int) -> int:
    """One of 16 lengths up to 512. For each new shape, oneDNN compiles and keeps its own code."""
    step = max(16, 1 << (length - 1).bit_length() >> 3)
    return length + -length % step


class _ByHand(torch.autograd.Function):
    """Attention in as few passes over the scores as possible."""

    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, rate: float
    ) -> Tensor:
        length = q.shape[2]
        q, k, v = map(_padded, (q * q.shape[-1] ** -0.5, k, v))
        weights = q @ k.mT
        if bias is not None:
            weights[..., :length, :length] += bias
        weights[..., length:] = -torch.inf
        torch.softmax(weights, -1, out=weights)
        kept, ctx.scale = weights, 1.0
        if rate:
            mask, ctx.scale = draw_mask(weights, rate)
            kept = mask * weights
        output = kept @ v
        if rate:
            output *= ctx.scale
        ctx.save_for_backward(q, k, v, weights, kept, output)
        return output[:, :, :length]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, weights, kept, output = ctx.saved_tensors
        length, d_output = gradients[0].shape[2], _padded(gradients[0])
        mean = (d_output * output).sum(-1, keepdim=True)
        d_output = d_output * ctx.scale
        d_scores = (d_output @ v.mT).mul_(kept).addcmul_(weights, mean, value=-1)
        d_inputs = (d_scores @ k).mul_(q.shape[-1] ** -0.5), d_scores.mT @ q, kept.mT @ d_output
        d_bias = d_scores[..., :length, :length] if ctx.needs_input_grad[3] else None
        return *(each[:, :, :length] for each in d_inputs), d_bias, None


def _padded(tensor: Tensor) -> Tensor:
    missing = _rounded_up(tensor.shape[2]) - tensor.shape[2]
    return (nn.functional.pad(tensor, (0, 0, 0, missing)) if missing else tensor).contiguous()
