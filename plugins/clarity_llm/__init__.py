"""A prompted language model, behind any OpenAI-compatible endpoint."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from clarity_bench import Decoding, Local, Operational, Settings, System, hookimpl


class PromptSettings(Settings):
    endpoint: Local[str] = ""
    """The server's base URL, such as http://localhost:8000/v1. There is no default."""
    model: Decoding[str] = ""
    """The model's name at that endpoint."""
    key_variable: Operational[str] = "BENCH_LLM_KEY"
    """The environment variable that holds the endpoint's key, if it needs one."""
    shots: NonNegativeInt = 0
    """Examples from train in the prompt, spread evenly over the labels. `staged` has its own."""
    staged: bool = False
    """Ask in stages: a gate for non-replies, then a judge. Each has its own examples."""
    votes: Decoding[Annotated[int, Field(ge=1, le=100)]] = 1
    """Replies to sample for each item. The most frequent label wins."""
    temperature: Decoding[NonNegativeFloat | None] = None
    """none is 0 for a single vote, and the endpoint's own for several."""
    max_tokens: Decoding[PositiveInt | None] = 600
    """The longest reply, unless reasoning uses it all up; none leaves it to the endpoint."""
    max_words: Decoding[PositiveInt] = 2500
    """A longer text is cut here."""
    reasks: Decoding[NonNegativeInt] = 2
    """How often to ask again after an unreadable reply, before it counts as a miss."""
    concurrency: Operational[Annotated[int, Field(ge=1, le=256)]] = 8
    """Requests under way at once."""
    retries: Operational[NonNegativeInt] = 5
    """How often to repeat a request after a rate limit, a server error or a time-out."""
    timeout: Operational[PositiveFloat] = 120
    """Seconds to wait for a reply."""

    budget: Operational[PositiveInt | None] = None
    """Stop once the new requests have used this many tokens. The same command then goes on."""

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        """Settings are stored and shown, so these messages don't repeat the value."""
        url = urlsplit(self.endpoint)
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError("the endpoint can't hold credentials or a query; use BENCH_LLM_KEY")
        if self.endpoint and not (url.scheme in ("http", "https") and url.hostname):
            raise ValueError("the endpoint must start with http:// or https://")
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError("key_variable is the name of an environment variable, in capitals")
        return self


@hookimpl
def bench_systems() -> list[System]:
    profiles = {
        "zero-shot": PromptSettings(),
        "few-shot": PromptSettings(shots=18),
        "staged": PromptSettings(staged=True),
    }
    summary = "Prompts a language model at an endpoint that you name"
    model = "clarity_llm.model:Prompted"
    return [System("llm-prompt", summary, model, profiles, reads_definitions=True)]
