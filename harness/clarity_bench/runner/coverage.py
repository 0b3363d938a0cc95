"""How much of an answer reaches the encoder, found from outside any `encode`."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, pairwise

from clarity_bench.data.split import Example
from clarity_bench.runner.tokens import Tokenizer, Tokens

OPENING_PAIRS = 3
"""An answer's first word may have other tokens after a prefix than it has alone."""


def share_encoded(
    example: Example, encode: Callable[[Example], Sequence[Tokens]], tokenize: Tokenizer
) -> float:
    """All, if the windows have room for more. Else the share of its token pairs that they hold."""
    windows, longer = (
        [window.ids.tolist() for window in encode(each)]
        for each in (example, example._replace(answer=f"{example.answer} and"))
    )
    if sum(map(len, longer)) > sum(map(len, windows)):
        return 1.0
    tokens = tokenize(example.answer)
    ids = tokens.ids if tokens.texts is None else tokens.ids[tokens.positions(0)]
    pairs = Counter(pairwise(ids.tolist()))
    missing = (pairs - Counter(chain.from_iterable(map(pairwise, windows)))).total()
    if longer != windows and missing <= OPENING_PAIRS:
        return 1.0
    return 1 - missing / max(1, pairs.total())
