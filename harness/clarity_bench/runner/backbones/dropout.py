"""Dropout that is quick on a CPU, where torch draws its mask one number at a time."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

LEAST_POOL = 2**22


@lru_cache(8)
def _pool(size: int, rate: float, dtype: torch.dtype) -> Tensor:
    """Independent draws: 0 with the chance `rate`, else 1."""
    return torch.from_numpy(np.random.default_rng(0).random(size, np.float32) >= rate).to(dtype)


def draw_mask(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """Ones for the elements to keep, and the factor that restores the mean.

    The mask is a view of a fixed pool at a random offset, so it costs neither time nor memory.
    The offset comes from torch, so that a recomputed layer meets the same mask.
    """
    count = like.numel()
    pool = _pool(max(LEAST_POOL, 2 << count.bit_length()), rate, like.dtype)
    start = int(torch.randint(len(pool) - count, ()))
    return pool[start : start + count].view(like.shape), 1 / (1 - rate)


def dropout(tensor: Tensor, rate: float) -> Tensor:
    if not tensor.is_cpu or torch.compiler.is_compiling() or not 0 < rate < 1:
        return nn.functional.dropout(tensor, rate)
    mask, scale = draw_mask(tensor, rate)
    return (tensor * mask).mul_(scale)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def replace_dropouts(model: nn.Module) -> None:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, Dropout(child.p).train(child.training))
