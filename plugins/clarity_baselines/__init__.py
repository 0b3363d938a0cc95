"""Baselines that need no neural network."""

from pydantic import PositiveFloat, PositiveInt

from clarity_bench import Range, Settings, System, hookimpl


class TfidfSettings(Settings):
    c: PositiveFloat = 1.0
    """The inverse of the strength of the regularisation."""
    opening: PositiveInt = 25
    """The first words of an answer, which get features of their own."""
    vocabulary: PositiveInt = 20_000
    """The most words and word pairs for each field."""


@hookimpl
def bench_systems() -> list[System]:
    return [
        System("majority", "Always the most frequent label", "clarity_baselines.majority:Majority"),
        System(
            "tfidf",
            "Logistic regression on TF-IDF, lengths and word overlap",
            "clarity_baselines.tfidf:Tfidf",
            profiles={"default": TfidfSettings()},
            search={"default": {"c": Range(0.03, 30.0, log=True), "opening": Range(5, 60)}},
        ),
    ]
