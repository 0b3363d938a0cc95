"""Balanced logistic regression on the words of the question, the answer and its opening."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse, special
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from clarity_baselines import TfidfSettings
from clarity_bench import Array, Example, Model, Outputs, Split

TOKEN = r"\w+|[?]|^\W*$"
"""Words and question marks. A text without words is one token, so that no vocabulary is empty."""
NGRAMS = 1, 2
SHAPE_WEIGHT = 0.2
"""The deviation that the shape features are scaled to, beside TF-IDF vectors of length 1."""


def shape(example: Example, opening: int) -> list[float]:
    """The lengths of the texts, and how much of the question the answer takes up."""
    question, answer, turn = (re.findall(r"\w+", text.lower()) for text in example)
    asked = {word for word in question if len(word) > 3}
    marks = [text.count("?") for text in (example.answer, example.full_question)]
    return [
        *np.log1p([len(question), len(answer), len(turn), *marks]),
        *(
            len(asked.intersection(words)) / (len(asked) + 1)
            for words in (answer, answer[:opening])
        ),
        len(question) / (len(turn) + 1),
        len(answer) <= 5,
        len(answer) <= opening,
        example.answer.rstrip().endswith("?"),
    ]


def vectorizer(terms: list[str], idf: Array) -> Any:
    made = TfidfVectorizer(
        token_pattern=TOKEN, ngram_range=NGRAMS, sublinear_tf=True, vocabulary=terms
    )
    made.idf_ = idf
    return made


class Tfidf(Model[TfidfSettings]):
    def fit(self, train: Split, validation: Split) -> None:
        self.vectorizers, words = [], []
        for texts in self.texts(train.examples):
            terms, counts = self.frequent_terms(texts)
            weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
            self.vectorizers.append(vectorizer(terms, weighting.idf_))
            words.append(weighting.transform(counts))
        shapes = self.shapes(train.examples)
        spread = shapes.std(axis=0)
        self.arrays = {"mean": shapes.mean(axis=0), "spread": np.where(spread > 1e-9, spread, 1)}
        features = self.join(words, shapes)
        for name, task in self.tasks.items():
            labels = train.labels(name)
            seen = np.unique(labels)
            weights = np.zeros((features.shape[1], len(task.labels)))
            bias = np.where(np.isin(range(len(task.labels)), seen), 0.0, -np.inf)
            if len(seen) > 1:
                fitted = LogisticRegression(
                    C=self.settings.c, class_weight="balanced", max_iter=500
                )
                fitted.fit(features, labels)
                columns = seen[-len(fitted.coef_) :]  # of two classes, only the second has weights
                weights[:, columns], bias[columns] = fitted.coef_.T, fitted.intercept_
            self.arrays |= {f"weights.{name}": weights, f"bias.{name}": bias}
        self.facts["parameters"] = sum(array.size for array in self.arrays.values())

    def predict(self, examples: Sequence[Example]) -> Outputs:
        fields = zip(self.vectorizers, self.texts(examples), strict=True)
        words = [each.transform(texts) for each, texts in fields]
        features, arrays = self.join(words, self.shapes(examples)), self.arrays
        return {
            task: special.softmax(features @ arrays[f"weights.{task}"] + arrays[f"bias.{task}"], 1)
            for task in self.tasks
        }

    def save(self, folder: Path) -> None:
        terms = [each.get_feature_names_out().tolist() for each in self.vectorizers]
        (folder / "terms.json").write_text(json.dumps(terms))
        idf = {f"idf.{field}": each.idf_ for field, each in enumerate(self.vectorizers)}
        save_file(self.arrays | idf, folder / "weights.safetensors")

    def load(self, folder: Path) -> None:
        self.arrays = load_file(folder / "weights.safetensors")
        fields = enumerate(json.loads((folder / "terms.json").read_text()))
        self.vectorizers = [vectorizer(terms, self.arrays.pop(f"idf.{n}")) for n, terms in fields]

    def frequent_terms(self, texts: list[str]) -> tuple[list[str], Any]:
        """The most frequent terms and their counts. The alphabet breaks ties, on every CPU."""
        counter = CountVectorizer(token_pattern=TOKEN, ngram_range=NGRAMS)
        counts = counter.fit_transform(texts)
        by_frequency = np.argsort(-np.ravel(counts.sum(axis=0)), kind="stable")
        kept = np.sort(by_frequency[: self.settings.vocabulary])
        return counter.get_feature_names_out()[kept].tolist(), counts[:, kept]

    def texts(self, examples: Sequence[Example]) -> list[list[str]]:
        count = self.settings.opening
        return [
            [example.question for example in examples],
            [example.answer for example in examples],
            [" ".join(example.answer.split(maxsplit=count)[:count]) for example in examples],
        ]

    def shapes(self, examples: Sequence[Example]) -> Array:
        return np.array([shape(example, self.settings.opening) for example in examples])

    def join(self, words: list[Any], shapes: Array) -> Any:
        scaled = SHAPE_WEIGHT * (shapes - self.arrays["mean"]) / self.arrays["spread"]
        return sparse.hstack([*words, scaled], format="csr")
