"""The taxonomy system's settings and profiles."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from clarity_bench import Decoding, NeuralSettings, Pretrained, Range, Share, Space

Depth = Annotated[float, Field(gt=0, le=1)]
EXPERTS = "lexicon", "probe", "second_probe", "encoder"


class TaxonomySettings(NeuralSettings):
    excerpt_words: PositiveInt | None = None
    """Cut a longer answer to its opening and the sentences closest to the question."""
    window: Annotated[int, Field(ge=16)] = 512
    """Tokens in a window: the question, in half of them at most, and a stretch of the answer."""
    probe_depth: Depth | None = None
    """The layer of `encoder` that a probe reads, as a share of all layers; none has no probe."""
    second_encoder: Pretrained | None = None
    """Another encoder, which is only probed."""
    second_probe_depth: Depth = 0.67
    """The layer of `second_encoder` that its probe reads, as a share of all layers."""
    fine_tune: bool = True
    """Whether `encoder`, fine-tuned, is an expert too. The settings of training act on it alone."""
    encoder_folds: Annotated[int, Field(ge=1, le=5)] = 2
    """On how many of the five folds it is tried, to fit the exponents."""
    windows: PositiveInt = 1
    """The most windows that it reads from the start of an answer."""
    separate_means: bool = False
    """Its head reads the means of the question, the answer and its opening, not just one mean."""
    dropout: Share = 0.1
    """The dropout before its head."""
    lexicon_weight: Decoding[NonNegativeFloat | None] = None
    """The exponent of the lexical model; none fits it, and 0 leaves that expert out."""
    probe_weight: Decoding[NonNegativeFloat | None] = None
    """That of the probe on `encoder`."""
    second_probe_weight: Decoding[NonNegativeFloat | None] = None
    """That of the probe on `second_encoder`."""
    encoder_weight: Decoding[NonNegativeFloat | None] = None
    """That of the fine-tuned encoder."""
    prior_correction: Decoding[NonNegativeFloat] = 0.5
    """Divide by each label's frequency to this power before choosing, to favour rare ones."""
    decision: Decoding[Literal["likeliest", "expected_f1"]] = "likeliest"
    """Choose the likeliest label, or the one that adds most to the expected macro-F1."""
    annotators: Decoding[Annotated[int, Field(ge=1, le=20)]] = 3
    """For `expected_f1`: how many people label an item in the finest task. Any of them counts."""
    consistent: Decoding[bool] = True
    """Choose the evasion label only among those under the chosen clarity label."""

    def probes(self) -> dict[str, tuple[str, float]]:
        """The encoder and the depth of each probe."""
        found = {}
        if self.probe_depth:
            found["probe"] = self.encoder, self.probe_depth
        if self.second_encoder:
            found["second_probe"] = self.second_encoder, self.second_probe_depth
        return found

    def idle(self) -> list[str]:
        """The usual settings of training that were changed, though nothing is trained."""
        fields = type(self).model_fields
        names = () if self.fine_tune else ("epochs", "learning_rate", "batch_size", "windows")
        return [name for name in names if getattr(self, name) != fields[name].default]

    def exponents(self) -> dict[str, float]:
        """Those that are given rather than fitted, by expert."""
        weights = {name: getattr(self, f"{name}_weight") for name in EXPERTS}
        return {name: weight for name, weight in weights.items() if weight is not None}


QUICK = TaxonomySettings(
    encoder="deepset/roberta-base-squad2",
    excerpt_words=180,
    window=256,
    probe_depth=0.67,
    fine_tune=False,
    validation=0,
    prior_correction=0,
    decision="expected_f1",
)

FULL = QUICK.override(
    {
        "encoder": "cross-encoder/qnli-electra-base",
        "probe_depth": 0.75,
        "second_encoder": QUICK.encoder,
        "fine_tune": True,
        "separate_means": True,
        "encoder_layers": 10,
        "frozen_layers": 6,
        "encoder_dropout": 0.0,
        "epochs": 2,
        "learning_rate": 1e-4,
        "head_rate": 5,
    }
)

GPU = FULL.override(
    {
        "more_encoders": ("cross-encoder/nli-deberta-v3-large", "FacebookAI/roberta-large-mnli"),
        "excerpt_words": 350,
        "window": 512,
        "encoder_layers": None,
        "frozen_layers": 0,
        "freeze_embeddings": True,
        "encoder_dropout": None,
        "epochs": 4,
        "learning_rate": 1.5e-5,
        "head_rate": 30,
    }
)

PROFILES = {"quick": QUICK, "full": FULL, "gpu": GPU}

SEARCH: dict[str, Space] = {
    "quick": {"probe_depth": Range(0.4, 0.9)},
    **{
        name: {
            "learning_rate": Range(each.learning_rate / 3, each.learning_rate * 3, log=True),
            "dropout": Range(0.0, 0.3),
        }
        for name, each in (("full", FULL), ("gpu", GPU))
    },
}
