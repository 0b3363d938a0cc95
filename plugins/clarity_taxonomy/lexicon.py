"""A logistic regression on words, cue phrases and lengths. It reads the whole answer."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from clarity_bench import Array, Example
from clarity_taxonomy.text import spoken

BUCKETS = 2**18
LEAST_ROWS = 3
"""A word or a pair of words counts if it is in this many training rows."""
OPENING = 25
MEASURE_WEIGHT = 0.1
"""The deviation that the measures are scaled to, beside TF-IDF vectors of length 1."""
STRENGTH = 0.5
"""The inverse of the regularisation."""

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


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)?|[?]", text.lower().replace("\u2019", "'"))


def stems(tokens: Sequence[str]) -> list[str]:
    return [word[:5] for word in tokens if len(word) > 2 and word not in ENGLISH_STOP_WORDS]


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


@lru_cache(2)  # a fit describes its training rows for the lexical model, and again as features
def describe(examples: tuple[Example, ...]) -> tuple[list[Any], Array]:
    """Counts of words and pairs in the question, the answer and its opening; and the measures."""
    rows = [(words(e.question), words(spoken(e.answer)), words(e.full_question)) for e in examples]
    fields = zip(
        *((question, answer, answer[:OPENING]) for question, answer, _ in rows), strict=True
    )
    hasher = FeatureHasher(BUCKETS, input_type="string", alternate_sign=False)
    counts = [
        hasher.transform([*text, *map(" ".join, pairwise(text))] for text in field)
        for field in fields
    ]
    return counts, np.array([[*cues(row[1]), *overlaps(*row), *lengths(*row)] for row in rows])


def vectors(counts: Sequence[Any], measures: Array, learned: dict[str, Array]) -> Any:
    parts = [
        normalize(field.log1p().multiply(idf))
        for field, idf in zip(counts, learned["idf"], strict=True)
    ]
    scaled = MEASURE_WEIGHT * (measures - learned["mean"]) / learned["spread"]
    return sparse.hstack([*parts, scaled], format="csr")[:, learned["columns"]]


@lru_cache(1)  # it draws no chance, so the seeds of a fold share it
def fit(examples: tuple[Example, ...], labels: tuple[int, ...], classes: int) -> dict[str, Array]:
    counts, measures = describe(examples)
    rows = np.array([field.getnnz(axis=0) for field in counts])
    idf = (rows >= LEAST_ROWS) * (1 + np.log((1 + len(examples)) / (1 + rows)))
    spread = measures.std(axis=0)
    learned = {
        "idf": idf.astype(np.float32),
        "mean": measures.mean(axis=0),
        "spread": np.where(spread > 1e-9, spread, 1),
        "columns": np.flatnonzero(np.append(idf, np.ones_like(spread))),
    }
    # One blank row of each label, so that a label which train lacks is rare but has weights.
    features = vectors(counts, measures, learned)
    blank = sparse.csr_matrix((classes, features.shape[1]))
    model = LogisticRegression(C=STRENGTH, tol=1e-4, max_iter=500)
    model.fit(sparse.vstack([features, blank]), np.append(labels, range(classes)))
    rest = (classes - len(model.coef_), 0)  # of two labels, only the second has weights
    weights, bias = np.pad(model.coef_.T, [(0, 0), rest]), np.pad(model.intercept_, rest)
    return learned | {"weights": np.ascontiguousarray(weights), "bias": bias}


def logits(examples: Sequence[Example], learned: dict[str, Array]) -> Array:
    features = vectors(*describe(tuple(examples)), learned)
    return np.asarray(features @ learned["weights"] + learned["bias"])
