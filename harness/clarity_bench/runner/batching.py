"""Encoded examples, and how many of them go through the encoder at once."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from clarity_bench.model import Array
from clarity_bench.runner.tokens import Tokens


@dataclass(frozen=True, slots=True)
class Item:
    """An encoded example. Its length is its number of tokens."""

    windows: Sequence[Tokens]
    features: Array | None = None

    def __len__(self) -> int:
        return sum(map(len, self.windows))


def cut(things: Sequence[Sized], budget: int) -> list[slice]:
    """Spans of neighbours whose lengths sum to the budget at most, or of one that is longer."""
    edges, used = [0], 0
    for index, length in enumerate(map(len, things)):
        if used and used + length > budget:
            edges.append(index)
            used = 0
        used += length
    return list(map(slice, edges, [*edges[1:], len(things)]))
