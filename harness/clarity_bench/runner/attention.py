"""Attention over windows that lie end to end, without padding."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    lengths: Sequence[int],
    dropout: float = 0.0,
    reach: int | None = None,
) -> Tensor:
    """Each token attends within its own window, and no further than `reach` tokens.

    Tensors are [tokens, heads, size]. `query` may instead have one row for each window.
    Neighbouring windows of one length share a call.
    """
    runs = [(length, len(list(same))) for length, same in groupby(lengths)]
    sizes = [length * count for length, count in runs]
    query_sizes = sizes if len(query) == len(key) else [count for _, count in runs]
    parts = zip(query.split(query_sizes), key.split(sizes), value.split(sizes), strict=True)
    outputs = []
    for (length, count), part in zip(runs, parts, strict=True):
        q, k, v = (tensor.unflatten(0, (count, -1)).transpose(1, 2) for tensor in part)
        mask = None
        if reach is not None and length > reach + 1:
            position = torch.arange(length, device=key.device)
            mask = (position[:, None] - position).abs() <= reach
        output = scaled_dot_product_attention(q, k, v, mask, dropout)
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs)
