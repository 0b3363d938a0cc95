"""Dropout that is quick on a CPU, where torch draws its mask one number at a time."""

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 2**16
"""An element is decided by 16 random bits, so a rate is met to within 1/131072."""


def draw_mask(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """Ones for the elements to keep, and the factor that restores the mean."""
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    # The seed comes from torch, so that a recomputed layer meets the same mask.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((like.numel() + 3) // 4)
    bits = torch.from_numpy(words.view(np.int16)[: like.numel()]).view(like.shape)
    return bits.ge_(dropped - LEVELS // 2).to(like.dtype), LEVELS / (LEVELS - dropped)


def dropout(tensor: Tensor, rate: float) -> Tensor:
    if not tensor.is_cpu or torch.compiler.is_compiling() or not 0 < rate < 1:
        return nn.functional.dropout(tensor, rate)
    kept, scale = draw_mask(tensor, rate)
    return tensor * kept.mul_(scale)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def replace_dropouts(model: nn.Module) -> None:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, Dropout(child.p).train(child.training))
