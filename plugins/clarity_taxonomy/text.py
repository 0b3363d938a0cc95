"""An answer as the experts read it: without what a transcript adds, in words, or cut short."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from clarity_bench import Example

TITLES = "president|prime minister|chancellor|secretary|premier|chairman|king"
NAME = r"[A-ZÀ-Þ][\w'\u2019-]*"
SPEAKER = re.compile(
    # Such as "THE PRESIDENT.", "PRESIDENT:" or "President Peña Nieto.", as a sentence of its own.
    r"(?:^|(?<=[.?!\]\u2014])|(?<=--))(?<!\bMr\.)(?<!\bMR\.) ?"
    rf"(?=[A-Z])(?i:(?:the )?(?:vice )?(?:{TITLES}))(?: {NAME}){{0,2}}(?<! [A-Z])[.:](?= \S)"
)
SENTENCE_END = re.compile(r"(?<!\bM[rs]\.)(?<!\bMrs\.)(?<!\bDr\.)(?<![A-Z]\.[A-Z]\.)(?<=[.?!]) ")
OPENING_WORDS = 50
LEAST_ROOM = 8
"""With room for fewer words, an excerpt would only gain fillers such as "Thank you."."""


def spoken(answer: str) -> str:
    """Without speaker tags, which only test answers start with, and with plain spaces."""
    return SPEAKER.sub("", " ".join(answer.split())).strip()


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)?|[?]", text.lower().replace("\u2019", "'"))


def stems(tokens: Sequence[str]) -> list[str]:
    return [word[:5] for word in tokens if len(word) > 2 and word not in ENGLISH_STOP_WORDS]


def excerpt(example: Example, most_words: int | None) -> str:
    """The answer's opening, and then the sentences that share most stems with the question."""
    answer = spoken(example.answer)
    if most_words is None or answer.count(" ") < most_words:
        return answer
    sentences = SENTENCE_END.split(answer)
    lengths = [len(sentence.split()) for sentence in sentences]
    opening = 1 + bisect_left(list(accumulate(lengths)), OPENING_WORDS)
    kept, room = list(range(len(sentences))[:opening]), most_words - sum(lengths[:opening])
    asked = set(stems(words(example.question)))
    shared = [len(asked.intersection(stems(words(sentence)))) for sentence in sentences]
    for place in sorted(range(opening, len(sentences)), key=lambda place: -shared[place]):
        if lengths[place] <= room and room >= LEAST_ROOM:
            kept.append(place)
            room -= lengths[place]
    return " ".join(sentences[place] for place in sorted(kept))


def pair(example: Example, most_words: int | None) -> tuple[str, str]:
    """What an encoder reads."""
    return example.question.strip(), excerpt(example, most_words)
