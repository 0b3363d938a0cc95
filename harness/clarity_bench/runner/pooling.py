"""One vector from the states of an input's tokens."""

import re
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from clarity_bench.base.errors import unknown

SPAN_TEMPERATURE = 2.0
"""Start logits are so sharp that their own softmax would rest on a single token."""


class ReadTokens(NamedTuple):
    states: Tensor
    """[tokens, layers, width]"""
    text: Tensor
    """The positions of the first text's tokens."""
    pair: Tensor
    """The positions of its pair's."""
    starts: Tensor
    """For each token of the pair, the logit that the answer starts there."""


def _span(read: ReadTokens) -> Tensor:
    weights = (read.starts / SPAN_TEMPERATURE).softmax(0)
    return (weights[:, None, None] * read.states[read.pair]).sum(0)


POOLERS: dict[str, Callable[[ReadTokens], Tensor]] = {
    "first": lambda read: read.states[0],
    "last": lambda read: read.states[-1],
    "mean": lambda read: read.states.mean(0),
    "max": lambda read: read.states.amax(0),
    "span": _span,
}


def pooler(name: str) -> Callable[[ReadTokens], Tensor]:
    if name in POOLERS:
        return POOLERS[name]
    found = re.fullmatch(r"(text|pair)(?:\[(-?\d+)?:(-?\d+)?\])?", name)
    if found is None:
        raise unknown("pooling", name, [*POOLERS, "text", "pair", "pair[:20]"])
    which, *ends = found.groups()
    part = slice(*(None if end is None else int(end) for end in ends))

    def mean(read: ReadTokens) -> Tensor:
        chosen = read.states[getattr(read, which)[part]]
        return chosen.sum(0) / max(len(chosen), 1)

    return mean
