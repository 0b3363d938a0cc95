"""The taxonomy system's settings and profiles."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from clarity_bench import Decoding, NeuralSettings, Range, Share, Space


class TaxonomySettings(NeuralSettings):
    window: Annotated[int, Field(ge=16)] = 512
    """Tokens in a window: the question, in half of them at most, and a stretch of the answer."""
    windows: PositiveInt = 1
    """The most windows to read from the start of an answer."""
    dropout: Share = 0.1
    """The dropout before the head."""
    encoder_weight: Decoding[NonNegativeFloat | None] = None
    """The exponent of the encoder's evidence; none fits it on validation."""
    lexicon_weight: Decoding[NonNegativeFloat | None] = None
    """The exponent of the lexical model's evidence; none fits it on validation."""
    prior_correction: Decoding[NonNegativeFloat] = 0.5
    """Divide by each label's frequency to this power before choosing, to favour rare ones."""
    consistent: Decoding[bool] = True
    """Choose the evasion label only among those under the chosen clarity label."""


QUICK = TaxonomySettings(
    encoder="cross-encoder/nli-deberta-v3-xsmall",
    encoder_dropout=0.0,
    freeze_embeddings=True,
    window=96,
    seeds=(42, 43),
    epochs=2,
    learning_rate=1e-4,
    head_rate=10,
)

GPU = TaxonomySettings(
    encoder="cross-encoder/nli-deberta-v3-large",
    more_encoders=("FacebookAI/roberta-large-mnli",),
    freeze_embeddings=True,
    window=320,
    windows=2,
    epochs=8,
    learning_rate=1e-5,
    head_rate=30,
)

SEARCH: dict[str, Space] = {
    name: {
        "learning_rate": Range(profile.learning_rate / 3, profile.learning_rate * 3, log=True),
        "dropout": Range(0.0, 0.3),
        "prior_correction": Range(0.0, 1.0),
    }
    for name, profile in (("quick", QUICK), ("gpu", GPU))
}
