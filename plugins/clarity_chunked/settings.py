"""The chunked system's settings and profiles."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from clarity_bench import Decoding, NeuralSettings, Range, Share, Space


class ChunkedSettings(NeuralSettings):
    pooling: Literal["max", "mean", "first"] = "max"
    """How the windows of an example become one vector."""
    window: Annotated[int, Field(ge=4)] = 512
    """Tokens in a window."""
    stride: PositiveInt = 256
    """Tokens from the start of one window to the start of the next."""
    train_windows: Annotated[int, Field(ge=2)] | None = None
    """Train on this many windows from the start of an example. Prediction reads them all."""
    dropout: Share = 0.1
    """The dropout on the pooled vector."""
    loss: Literal["plain", "weighted", "focal"] = "plain"
    """Cross-entropy as it is, weighted by 1/count, or focal."""
    gamma: NonNegativeFloat = 2.0
    """The exponent of the focal loss."""
    prior_correction: Decoding[NonNegativeFloat] = 0.0
    """Subtract this multiple of each label's log frequency from its logit, to favour rare ones."""

    @model_validator(mode="after")
    def _windows_cover_the_text(self) -> Self:
        if self.stride > self.window and self.pooling != "first":
            raise ValueError(
                f"a stride of {self.stride} would skip text between windows of {self.window}; "
                "set stride to the window or less"
            )
        return self


PAPER = ChunkedSettings(
    encoder="FacebookAI/roberta-large",
    folds=7,
    grouped=False,
    epochs=15,
    patience=3,
    batch_size=8,
    learning_rate=1e-5,
)

BASE = PAPER.override(
    {"encoder": "FacebookAI/roberta-base", "folds": 1, "grouped": True, "epochs": 4}
)

QUICK = ChunkedSettings(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    encoder_dropout=0.0,
    freeze_embeddings=True,
    window=80,
    stride=72,
    train_windows=2,
    epochs="auto",
    learning_rate=1e-4,
    head_rate=10,
    prior_correction=0.5,
)

PROFILES = {"paper": PAPER, "base": BASE, "quick": QUICK}

SEARCH: dict[str, Space] = {
    name: {
        "learning_rate": Range(profile.learning_rate / 3, profile.learning_rate * 3, log=True),
        "warmup": Range(0.0, 0.2),
        "dropout": Range(0.0, 0.3),
        "prior_correction": Range(0.0, 1.0),
    }
    for name, profile in PROFILES.items()
}
