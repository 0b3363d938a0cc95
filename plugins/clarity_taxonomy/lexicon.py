"""A logistic regression on words, cue phrases and lengths. It reads the whole answer."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from clarity_bench import Array, Example
from clarity_taxonomy.regression import Learned, Regression, standardising
from clarity_taxonomy.text import spoken, stems, words

FIELDS, BUCKETS = 3, 2**18
LEAST_ROWS = 3
"""A word or a pair of words counts if it is in this many training rows."""
OPENING = 25
MEASURE_WEIGHT = 0.1
"""The deviation that the measures are scaled to, beside TF-IDF vectors of length 1."""

NOT = r"(n't| not)"
PHRASES = {
    "ignorance": rf"(do|did){NOT} (know|remember|recall)|no idea|not (aware|familiar|sure)"
    rf"|(have|had|did){NOT} (seen|see|heard|hear|read|looked|been)"
    r"|have to (look|check|see)|can't tell",
    "refusal": r"(not going to|won't|will not|don't want to|can't|cannot|rather not|not gonna"
    r"|not ready to|not prepared to)( \w+){0,2} (comment|talk|discuss|get into|go into|tell|say"
    r"|speculate|answer|announce|prejudge|reveal|share|make news|give)"
    r"|no comment|hypotheticals?|let you know|you'll (see|find out)|we'll see",
    "query": r"say (it|that) again|excuse me|i'm sorry|pardon|repeat|you mean"
    r"|what was (the|that|your)|can't hear|talking about(?= \?)",
    "assent": r"(?<!not )(?<!make )(?<!making )"
    r"(yes|yeah|absolutely|sure|of course|i do|i will|i am|i did|certainly)(?! not\b)",
    "denial": r"no|nope|not at all|(absolutely|certainly|of course) not",
}
CUES = {kind: re.compile(rf"\b(?:{pattern})\b") for kind, pattern in PHRASES.items()}


def cues(answer: Sequence[str]) -> list[float]:
    """For each kind of phrase, whether one starts in the first 4, 15 or 50 words, or at all."""
    text = " ".join(answer)
    found = (pattern.search(text) for pattern in CUES.values())
    places = [text.count(" ", 0, match.start()) if match else np.inf for match in found]
    return [place < within for place in places for within in (4, 15, 50, np.inf)]


def overlaps(question: Sequence[str], answer: Sequence[str], turn: Sequence[str]) -> list[float]:
    """How soon the answer takes up the question, or instead the rest of the journalist's turn."""
    asked, said = set(stems(question)), stems(answer)
    topics = asked, set(stems(turn)) - asked
    shares = [
        len(topic.intersection(said[:first])) / (len(topic) + 1)
        for topic in topics
        for first in (5, 15, 50, None)
    ]
    return [*shares, np.log1p(sum(stem in asked for stem in said))]


def lengths(question: Sequence[str], answer: Sequence[str], turn: Sequence[str]) -> list[float]:
    counts = [len(question), len(answer), len(turn), answer.count("?"), turn.count("?")]
    return [
        *np.log1p(counts),
        *(len(answer) <= most for most in (5, 12, 25, 60)),
        "?" in question,
        "?" in answer[:12],
        "?" in answer[-1:],
    ]


class Lexicon(Regression):
    strength = 0.5

    def describe(self, examples: Sequence[Example]) -> Any:
        """Counts of words and pairs in the question, the answer and its opening; then measures."""
        rows = [
            (words(each.question), words(spoken(each.answer)), words(each.full_question))
            for each in examples
        ]
        texts = [(question, answer, answer[:OPENING]) for question, answer, _ in rows]
        hasher = FeatureHasher(BUCKETS, input_type="string", alternate_sign=False)
        counts = [
            hasher.transform([*text, *map(" ".join, pairwise(text))] for text in field)
            for field in zip(*texts, strict=True)
        ]
        measures = np.array([[*cues(row[1]), *overlaps(*row), *lengths(*row)] for row in rows])
        return sparse.hstack([*counts, measures], format="csr")

    def scaling(self, described: Any) -> Learned:
        counts, measures = _parts(described)
        rows = np.array([field.getnnz(axis=0) for field in counts])
        idf = (rows >= LEAST_ROWS) * (1 + np.log((1 + len(measures)) / (1 + rows)))
        columns = np.flatnonzero(np.append(idf, np.ones(measures.shape[1])))
        return {"idf": idf.astype(np.float32), "columns": columns, **standardising(measures)}

    def vectors(self, described: Any, scaling: Learned) -> Any:
        counts, measures = _parts(described)
        parts = [
            normalize(field.log1p().multiply(idf))
            for field, idf in zip(counts, scaling["idf"], strict=True)
        ]
        scaled = MEASURE_WEIGHT * (measures - scaling["mean"]) / scaling["spread"]
        return sparse.hstack([*parts, scaled], format="csr")[:, scaling["columns"]]


def _parts(described: Any) -> tuple[list[Any], Array]:
    """The counts of each field, and the measures."""
    counts = [described[:, n * BUCKETS : (n + 1) * BUCKETS] for n in range(FIELDS)]
    return counts, described[:, FIELDS * BUCKETS :].toarray()
