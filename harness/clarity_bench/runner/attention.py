"""Attention over windows that lie end to end, without padding."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from clarity_bench.runner.dropout import dropout


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    lengths: Sequence[int],
    rate: float = 0.0,
    reach: int | None = None,
) -> Tensor:
    """Each token attends within its own window, and no further than `reach` tokens.

    Tensors are [tokens, heads, size]. `query` may instead have one row for each window.
    `rate` is the dropout. Neighbouring windows of one length share a call.
    """
    # The CPU's fused kernel has no dropout. By hand, one window's weights stay in the cache.
    by_hand = rate > 0 and key.is_cpu
    runs = [(length, len(list(same))) for length, same in groupby(lengths)]
    runs = [(length, 1) for length in lengths] if by_hand else runs
    sizes = [length * count for length, count in runs]
    query_sizes = sizes if len(query) == len(key) else [count for _, count in runs]
    parts = zip(query.split(query_sizes), key.split(sizes), value.split(sizes), strict=True)
    kernel = _attend_by_hand if by_hand else scaled_dot_product_attention
    outputs = []
    for (length, count), part in zip(runs, parts, strict=True):
        q, k, v = (tensor.unflatten(0, (count, -1)).transpose(1, 2) for tensor in part)
        mask = None
        if reach is not None and length > reach + 1:
            position = torch.arange(length, device=key.device)
            mask = (position[:, None] - position).abs() <= reach
        outputs.append(kernel(q, k, v, mask, rate).transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs)


def _attend_by_hand(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf)
    return dropout(scores.softmax(-1), rate) @ v
