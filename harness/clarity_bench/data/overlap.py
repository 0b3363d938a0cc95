"""Rows that a system has seen before: as they are, or reworded."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.data.split import Example

TELLING_WORDS = 20
"""An answer this long is no stock phrase, so it identifies its item whatever the question."""
NEAR_COPY = 0.5
"""From this cosine of their TF-IDF vectors on, one row counts as a rewording of another."""
BLOCK_CELLS = 10**7


@lru_cache(2**16)
def words(text: str) -> str:
    """The text less its case and punctuation."""
    return " ".join(re.findall(r"\w+", text.casefold()))


def identity(example: Example, *, by_answer: bool = True) -> tuple[str, ...]:
    """What two rows share if they are the same item."""
    answer = words(example.answer)
    if by_answer and answer.count(" ") + 1 >= TELLING_WORDS:
        return (answer,)
    return words(example.question), answer


def are_repeats(examples: Sequence[Example], seen: Iterable[Example]) -> Array:
    """For each example, whether it is among those seen."""
    known = set(map(identity, seen))
    return np.array([identity(example) in known for example in examples], dtype=bool)


def are_near_copies(
    examples: Sequence[Example], others: Sequence[Example], corpus: Sequence[Example]
) -> Array:
    """For each example, whether it rewords one of the others. `corpus` tells the rare words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    def texts(rows: Sequence[Example]) -> list[str]:
        return [f"{row.question}\n{row.answer}" for row in rows]

    if not (examples and others):
        return np.zeros(len(examples), dtype=bool)
    vectorizer = TfidfVectorizer(token_pattern=r"\w+|^\W*$", sublinear_tf=True)
    vectorizer.fit(texts([*corpus, *examples, *others]))
    own, theirs = (vectorizer.transform(texts(rows)) for rows in (examples, others))
    step = max(1, BLOCK_CELLS // len(others))
    blocks = (own[start : start + step] @ theirs.T for start in range(0, len(examples), step))
    return np.concatenate([block.max(axis=1).toarray().ravel() >= NEAR_COPY for block in blocks])
