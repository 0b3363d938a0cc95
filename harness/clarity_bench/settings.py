"""Typed configurations. A profile is one instance; `--set` makes a checked copy."""

import math
from collections.abc import Mapping
from enum import Enum, auto
from types import NoneType
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from clarity_bench.errors import BenchError, explain, unknown

AUTO_STEPS = 140
"""With `epochs=auto`, the optimizer steps that an encoder gets at least, if 20 epochs allow."""


class Role(Enum):
    DECODING = auto()
    PLANNING = auto()
    PRETRAINED = auto()
    LOCAL = auto()


T = TypeVar("T")
Decoding = Annotated[T, Role.DECODING]
"""A setting that acts after training. Changing it never refits, and `fit` sees its default."""
Local = Annotated[T, Role.DECODING, Role.LOCAL]
"""A decoding setting, such as an address, that a saved folder never decides for its reader."""
Planning = Annotated[T, Role.PLANNING]
"""A setting that decides which fits there are. Fits that come out the same are shared."""
Pretrained = Annotated[str, Field(min_length=1), Role.PRETRAINED]
"""A Hugging Face model. Its revision, or the contents of its folder, is part of a fit's key."""
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Settings(BaseModel):
    """What every system can be told."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    tasks: Planning[tuple[str, ...]] = ()
    """The tasks to learn, if not all that the system can."""
    seed: Seed = 42
    """The seed of a fit. Fold k, counted from 1, adds k."""
    seeds: Planning[tuple[Seed, ...]] = ()
    """An ensemble with one fit for each of these, in place of `seed`."""
    folds: Planning[PositiveInt] = 1
    """Above 1, an ensemble with one fit for each fold, validated on that fold."""
    validation: Planning[Share] = 0.0
    """Without folds, the share of train held out for validation."""
    grouped: Planning[bool] = True
    """Keep rows that share an answer on the same side of a fold or validation split."""
    split_seed: Planning[Seed] = 42
    """The seed of the folds and of the validation split."""

    @classmethod
    def names(cls, *roles: Role) -> set[str]:
        """The settings that have one of these roles."""
        return {
            name
            for name, field in cls.model_fields.items()
            if any(role in field.metadata for role in roles)
        }

    def override(self, changes: Mapping[str, object]) -> Self:
        """A checked copy. Values may be text, as typed after `--set`."""
        fields = type(self).model_fields
        values = self.model_dump()
        for name, value in changes.items():
            if name not in fields:
                raise unknown("setting", name, fields)
            is_text = isinstance(value, str)
            values[name] = _parse(str(value), fields[name].annotation) if is_text else value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise BenchError(f"Bad setting: {explain(error)}.") from error

    def differences(self, base: "Settings") -> dict[str, Any]:
        before = base.model_dump(mode="json")
        after = self.model_dump(mode="json")
        return {name: after[name] for name in sorted(after) if after[name] != before[name]}


class NeuralSettings(Settings):
    """What the shared runner can be told."""

    validation: Planning[Share] = 0.1
    """Without folds, the share of train held out for validation."""
    encoder: Pretrained = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face encoder: a name, name@revision or a folder."""
    more_encoders: Planning[tuple[Annotated[str, Field(min_length=1)], ...]] = ()
    """An ensemble with one fit for `encoder`, and one for each of these."""
    encoder_dropout: Share | None = None
    """The dropout inside the encoder; none keeps the encoder's own."""
    freeze_embeddings: bool = False
    """Leave the table of token embeddings as it is."""
    layers: PositiveInt | None = None
    """Keep only this many of the encoder's layers, from the bottom; none keeps them all."""
    frozen_layers: NonNegativeInt = 0
    """Above 0, train only the layers above this many. The states below them are computed once."""
    epochs: PositiveInt | Literal["auto"] = 3
    """The most epochs; the best on validation is kept. auto is 3, and up to 20 for few rows."""
    patience: PositiveInt | None = None
    """Stop after this many epochs without a gain on validation."""
    batch_size: PositiveInt = 16
    """Examples in one optimizer step."""
    learning_rate: PositiveFloat = 5e-5
    """AdamW's peak rate."""
    head_rate: PositiveFloat = 1.0
    """The head's rate, as a multiple of the encoder's."""
    warmup: Share = 0.1
    """The share of all planned steps over which the rate rises from 0."""
    schedule: Literal["linear", "constant"] = "linear"
    """After the warm-up, decay to 0 over all planned steps, or don't."""
    weight_decay: NonNegativeFloat = 0.01
    """AdamW's decay, which spares biases and layer norms."""
    clip: PositiveFloat | None = 1.0
    """The largest norm of the gradient."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """auto is bf16 where the hardware has it, fp16 on other CUDA GPUs, and fp32 elsewhere."""
    int8: Decoding[bool] = False
    """Predict with 8-bit integers on an x86 CPU. It is quicker, and changes a few labels."""
    compile: bool = False
    """Train BERT and RoBERTa layers through torch.compile. It is meant for a GPU."""

    def planned_epochs(self, rows: int) -> int:
        """The most epochs of a fit on this many training rows."""
        if self.epochs != "auto":
            return self.epochs
        return min(max(3, math.ceil(AUTO_STEPS / math.ceil(rows / self.batch_size))), 20)


def _parse(text: str, annotation: object) -> object:
    if get_origin(annotation) is tuple:
        text = "" if text.lower() == "none" else text
        return [part.strip() for part in text.strip("[]()").split(",") if part.strip()]
    if NoneType in get_args(annotation) and text.lower() in ("none", "null"):
        return None
    return text


def spell(value: object) -> str:
    """A value as it is typed after `--set`."""
    if isinstance(value, list | tuple):
        return ",".join(map(spell, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
