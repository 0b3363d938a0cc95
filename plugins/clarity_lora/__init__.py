"""A causal language model with low-rank adapters, and a head on its last token."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, PositiveInt

from clarity_bench import NeuralSettings, System, hookimpl


class LoraSettings(NeuralSettings):
    rank: PositiveInt = 16
    """The rank of the adapter on each linear layer."""
    alpha: PositiveInt = 32
    """An adapter's output is scaled by alpha / rank."""
    max_length: Annotated[int, Field(ge=32)] = 1024
    """Tokens to read. The two questions get half of them at most, and the answer the rest."""
    whole_turn: bool = True
    """Read the journalist's whole turn as well as the sub-question."""


GPU = LoraSettings(encoder="Qwen/Qwen3-8B-Base", learning_rate=1e-4)
QUICK = LoraSettings(
    encoder="HuggingFaceTB/SmolLM2-135M",
    max_length=128,
    whole_turn=False,
    epochs=2,
    learning_rate=3e-4,
)


@hookimpl
def bench_systems() -> Iterator[System]:
    yield System(
        "lora",
        "A causal language model with low-rank adapters",
        model="clarity_lora.model:Lora",
        profiles={"quick": QUICK, "gpu": GPU},
        gpu_profile="gpu",
    )
