"""Encoded examples, and how many of them go through the backbone at once."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from clarity_bench.base.arrays import Array
from clarity_bench.base.hardware import Device
from clarity_bench.runner.tokens import Tokens

GPU_TOKENS = 2**16
CPU_TOKENS = 2560
"""Examples share a pass up to here. Larger tensors cost fresh pages from the system each time."""


@dataclass(frozen=True, slots=True)
class EncodedExample:
    """Its length is its number of tokens."""

    windows: Sequence[Tokens]
    features: Array | None = None

    def __len__(self) -> int:
        return sum(map(len, self.windows))


def pass_tokens(device: Device) -> int:
    """The size of a pass that is quickest on the device."""
    return CPU_TOKENS if device.kind == "cpu" else GPU_TOKENS


def spans_within(things: Sequence[Sized], budget: int) -> list[slice]:
    """Spans of neighbours whose lengths sum to the budget at most, or of one that is longer."""
    edges, used = [0], 0
    for index, length in enumerate(map(len, things)):
        if used and used + length > budget:
            edges.append(index)
            used = 0
        used += length
    return list(map(slice, edges, [*edges[1:], len(things)])) if things else []
