"""Dropout that is quick on a CPU, where torch draws its mask one number at a time."""

import torch
from torch import Tensor, nn

LEVELS = 2**16
"""An element is decided by 16 random bits, so a rate is met to within 1/131072."""


def dropout(tensor: Tensor, rate: float) -> Tensor:
    dropped = round(rate * LEVELS)
    if not tensor.is_cpu or not 0 < dropped < LEVELS:
        return nn.functional.dropout(tensor, rate)
    words = torch.empty((tensor.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    bits = words.view(torch.int16)[: tensor.numel()].view(tensor.shape)
    kept = bits.ge_(dropped - LEVELS // 2).to(tensor.dtype)
    return tensor * kept.mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def replace_dropouts(model: nn.Module) -> None:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, Dropout(child.p).train(child.training))
