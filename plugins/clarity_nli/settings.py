"""The NLI systems' settings, profiles and search spaces."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat

from clarity_bench import Decoding, NeuralSettings, Pretrained, Range, Share, Space

Length = Annotated[int, Field(ge=8)]


class NliSettings(NeuralSettings):
    question: Literal["full", "sub"] = "full"
    """Read the journalist's whole turn, or the sub-question that the label is about."""
    max_length: Length = 256
    """Tokens of (question, answer) that the encoder reads."""
    nli_model: Pretrained = "FacebookAI/roberta-large-mnli"
    """The frozen classifier of entailment, neutrality and contradiction."""
    nli_length: Length = 256
    """Tokens of (answer, question) that the NLI model reads."""
    fusion: Literal["none", "concat", "gate"] = "gate"
    """Leave the NLI probabilities out, append them, or append their gated projection."""
    dropout: Share = 0.1
    """The dropout before the heads."""
    weighted: bool = True
    """Weight the classes of each head against their frequency."""


class FlatSettings(NliSettings):
    head: Literal["linear", "stock"] = "linear"
    """One linear layer, or RoBERTa's own head with its hidden tanh layer."""


class HierarchicalSettings(NliSettings):
    lambda2: NonNegativeFloat = 0.7
    """The weight of the second stage's loss."""
    t_reply: Decoding[Share | None] = None
    """A clear reply needs a probability above this; none searches for it on validation."""
    t_cnr: Decoding[Share | None] = None
    """Likewise for a clear non-reply, in the second stage."""


_PAPER: dict[str, Any] = {"encoder": "FacebookAI/roberta-base", "grouped": False, "clip": None}
_QUICK: dict[str, Any] = {
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "encoder_dropout": 0.0,
    "freeze_embeddings": True,
    "nli_model": "cross-encoder/nli-MiniLM2-L6-H768",
    "question": "sub",
    "max_length": 96,
    "nli_length": 96,
    "epochs": 3,
    "learning_rate": 1e-4,
    "head_rate": 10,
}

FLAT = {
    "paper": FlatSettings(**_PAPER, fusion="concat", weighted=False, epochs=3, learning_rate=2e-5),
    "quick": FlatSettings(**_QUICK, fusion="concat", weighted=False),
}
HIERARCHICAL = {
    "paper": HierarchicalSettings(  # Table 5
        **_PAPER,
        dropout=0.04,
        lambda2=0.84,
        epochs=8,
        patience=2,
        learning_rate=3e-5,
        head_rate=3,
        warmup=0.07,
        weight_decay=0,
    ),
    "quick": HierarchicalSettings(**_QUICK),
}

# The paper gives no ranges. These contain the values of its Table 5.
_SHARED: Space = {
    "warmup": Range(0.0, 0.2),
    "weight_decay": [0.0, 0.01, 0.1],
    "clip": [None, 1.0],
    "dropout": Range(0.0, 0.3),
}
FLAT_SEARCH: dict[str, Space] = {
    "paper": {
        "learning_rate": Range(1e-5, 5e-5, log=True),
        "head_rate": Range(1.0, 10.0, log=True),
        "epochs": Range(4, 10),
        **_SHARED,
    },
    "quick": {
        "learning_rate": Range(3e-5, 3e-4, log=True),
        "head_rate": Range(1.0, 30.0, log=True),
        "epochs": Range(2, 4),
        **_SHARED,
    },
}
HIERARCHICAL_SEARCH: dict[str, Space] = {
    profile: {**space, "lambda2": Range(0.3, 1.5)} for profile, space in FLAT_SEARCH.items()
}
