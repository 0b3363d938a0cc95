"""The output of a backbone's frozen layers, computed once for all epochs, folds and seeds."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from clarity_bench.base.files import folder_bytes
from clarity_bench.base.hardware import Device
from clarity_bench.base.notices import say
from clarity_bench.base.progress import size
from clarity_bench.runner.backbones.packed import Packed
from clarity_bench.runner.batching import pass_tokens, spans_within
from clarity_bench.runner.cache import TensorCache, content_key, free_bytes
from clarity_bench.runner.device import attention_kernels, autocast
from clarity_bench.runner.tokens import Tokens

MOST_BYTES = 20e9
"""For the states of all models together."""
SPARED_BYTES = 10e9
"""What stays free on the disk, for checkpoints and weights."""


class FrozenLayers:
    """`folder` holds this backbone's states, beside the folders of other backbones."""

    def __init__(self, backbone: Packed, folder: Path, device: Device, precision: str) -> None:
        self.backbone, self.device, self.precision = backbone, device, precision
        self.cache = TensorCache(folder)

    def keep(self, windows: Iterable[Tokens]) -> None:
        """Put the states of these windows into the cache, as far as its bound allows."""
        by_key = {content_key(window): window for window in windows}
        with attention_kernels():
            self.cache.fill("Computing the frozen layers", by_key, self._compute, self._has_room)

    def encode(self, windows: Sequence[Tokens], first_only: bool) -> Tensor:
        """What the backbone gives, starting from the cache where that has a window."""
        keys = list(map(content_key, windows))
        missing = {k: each for k, each in zip(keys, windows, strict=True) if k not in self.cache}
        computed = dict(zip(missing, self._compute(list(missing.values())), strict=True))
        states = [computed[key] if key in computed else self.cache[key] for key in keys]
        hidden = torch.cat([each.to(self.device.id, non_blocking=True) for each in states])
        lengths = list(map(len, windows))
        return self.backbone.above(hidden, lengths, self.backbone.frozen_layers, first_only)

    @torch.no_grad()
    def _compute(self, windows: Sequence[Tokens]) -> list[Tensor]:
        states: list[Tensor] = []
        for span in spans_within(windows, pass_tokens(self.device)):
            with autocast(self.device, self.precision):
                hidden = self.backbone.below(windows[span], self.backbone.frozen_layers)
            states += hidden.split(list(map(len, windows[span])))
        return states

    def _has_room(self) -> bool:
        root = self.cache.folder.parent
        used = folder_bytes(root)
        if used < MOST_BYTES and free_bytes(root) > SPARED_BYTES:
            return True
        say(
            f"The states of frozen layers have no room beyond {size(used)}, so the rest are "
            "computed in every epoch. `bench runs --prune-cache` deletes those that are kept."
        )
        return False
