"""Examples, which a system reads, and the split that holds their gold."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from clarity_bench.base.files import digest

Indices = NDArray[np.int64]
MOST_QUESTIONS = 50
"""For one answer. Only a stock phrase, such as "No.", can have more."""


def composed(text: str) -> str:
    """With each accent in one spelling, so that equal texts get equal labels."""
    return unicodedata.normalize("NFC", text)


class _Texts(NamedTuple):
    question: str
    """The sub-question that the label is about."""
    answer: str
    full_question: str
    """The journalist's whole turn."""


class Example(_Texts):
    """It unpacks into its three texts."""

    other_questions: Sequence[str] = ()
    """The other sub-questions that have this answer, in the order of the split or the file."""

    def __new__(
        cls, question: str, answer: str, full_question: str, other_questions: Sequence[str] = ()
    ) -> Self:
        example = super().__new__(cls, *map(composed, (question, answer, full_question)))
        example.other_questions = other_questions
        return example

    def _replace(self, **texts: Any) -> Self:
        return type(self)(**{**self._asdict(), "other_questions": self.other_questions, **texts})

    @cached_property
    def digest(self) -> str:
        text = "\0".join([*self, *self.other_questions])
        return xxhash.xxh3_128_hexdigest(text.encode(errors="surrogatepass"))


class QuestionsByAnswer:
    """Collects the sub-questions that share each answer."""

    def __init__(self) -> None:
        self._questions: dict[int, dict[str, None]] = {}

    def add(self, question: str, answer: str) -> None:
        questions = self._questions.setdefault(hash(composed(answer).strip()), {})
        if answer.strip() and len(questions) < MOST_QUESTIONS:
            questions[composed(question)] = None

    def others(self, question: str, answer: str) -> tuple[str, ...]:
        questions = self._questions[hash(composed(answer).strip())]
        return tuple(each for each in questions if each != composed(question))


def with_other_questions(texts: Sequence[tuple[str, str, str]]) -> list[Example]:
    """From the question, the answer and the whole turn of each row."""
    asked = QuestionsByAnswer()
    for question, answer, _ in texts:
        asked.add(question, answer)
    return [Example(q, answer, turn, asked.others(q, answer)) for q, answer, turn in texts]


def votes(gold: Indices) -> Indices:
    """[rows, annotators]: how many annotators of the row gave that annotator's label."""
    return np.asarray((gold[:, :, None] == gold[:, None, :]).sum(axis=2) * (gold >= 0))


def most_frequent(gold: Indices) -> Indices:
    return np.asarray(gold[np.arange(len(gold)), votes(gold).argmax(axis=1)])


@dataclass(frozen=True)
class Split:
    ids: Sequence[str]
    examples: Sequence[Example]
    gold: Mapping[str, Indices]
    """For each task that has gold, [rows, annotators] label indices, with -1 for a gap."""
    descriptive: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The benchmark's descriptive columns, such as the speaker, as text."""

    def __len__(self) -> int:
        return len(self.examples)

    def labels(self, task: str) -> Indices:
        """One label for each row: the annotators' most frequent, and the earliest in a tie."""
        return most_frequent(self.gold[task])

    def take(self, rows: Iterable[int]) -> "Split":
        """The rows at these positions."""
        rows = list(rows)
        return Split(
            [self.ids[row] for row in rows],
            [self.examples[row] for row in rows],
            {task: gold[rows] for task, gold in self.gold.items()},
            {name: [cells[row] for row in rows] for name, cells in self.descriptive.items()},
        )

    def with_ids(self, ids: Sequence[str]) -> "Split":
        """The rows that have these ids, as far as there are any."""
        if list(ids) == list(self.ids):
            return self
        rows = {key: row for row, key in enumerate(self.ids)}
        return self.take(rows[key] for key in ids if key in rows)

    @staticmethod
    def join(splits: Sequence["Split"]) -> "Split":
        """One after another, with the gold of the tasks that all have."""
        gold = {}
        for task in (task for task in splits[0].gold if all(task in s.gold for s in splits)):
            parts = [split.gold[task] for split in splits]
            width = max(part.shape[1] for part in parts)
            padded = [
                np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=-1) for p in parts
            ]
            gold[task] = np.concatenate(padded)
        descriptive = {
            name: [cell for s in splits for cell in s.descriptive.get(name, [""] * len(s))]
            for name in dict.fromkeys(name for split in splits for name in split.descriptive)
        }
        ids = [key for split in splits for key in split.ids]
        return Split(ids, [each for split in splits for each in split.examples], gold, descriptive)

    @cached_property
    def groups(self) -> Indices:
        """For each row, a number that it shares with the rows that have the same answer."""
        numbers: dict[str, int] = {}
        groups = [numbers.setdefault(each.answer.strip(), len(numbers)) for each in self.examples]
        return np.array(groups, dtype=np.int64)

    @cached_property
    def inputs_digest(self) -> str:
        """Of the three texts of each row, as a score's signature shows it."""
        return digest(self.examples)

    @cached_property
    def examples_digest(self) -> str:
        """Of all that `predict` can read."""
        return digest([example.digest for example in self.examples])

    @cached_property
    def digest(self) -> str:
        """Of all that `fit` can learn from."""
        gold = {task: each.tolist() for task, each in self.gold.items()}
        return digest(self.examples_digest, gold, self.descriptive)
