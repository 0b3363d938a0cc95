"""What the shared runner can be told. Registering a neural system imports this, and no torch."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from clarity_bench.base.hardware import Device
from clarity_bench.base.pretrained import pin
from clarity_bench.plugin.settings import Decoding, Planning, Pretrained, Settings, Share
from clarity_bench.runner import MATHEMATICS

AUTO_STEPS = 140
"""With `epochs=auto`, the optimizer steps that an encoder gets at least, if 20 epochs allow."""


class NeuralSettings(Settings):
    """The base class of a neural system's settings."""

    mathematics_version: ClassVar[int | None] = MATHEMATICS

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
    encoder_layers: PositiveInt | None = None
    """Keep only this many of the encoder's layers, from the bottom; none keeps them all."""
    frozen_layers: NonNegativeInt = 0
    """Above 0, train only the layers above this many. The states below them are cached."""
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

    def resolved_for(self, device: Device) -> Self:
        precision = device.precision if self.precision == "auto" else self.precision
        chosen = {"more_encoders": tuple(map(pin, self.more_encoders)), "precision": precision}
        return super().resolved_for(device).model_copy(update=chosen)

    def fit_variants(self) -> list[Self]:
        encoders = dict.fromkeys([self.encoder, *self.more_encoders])
        return [self.model_copy(update={"encoder": encoder}) for encoder in encoders]

    def is_rounded(self) -> bool:
        return self.precision != "fp32" or self.int8
