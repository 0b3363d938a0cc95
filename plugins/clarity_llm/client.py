"""Requests to the endpoint: retried, and each cached as soon as it is paid for."""

import os
from typing import Any, TypedDict

from clarity_bench import BenchError, Context, needs_extra
from clarity_llm import PromptSettings
from clarity_llm.prompt import Message

with needs_extra("llm"):
    import openai


class Reply(TypedDict):
    text: str
    whole: bool
    prompt_tokens: int
    completion_tokens: int


class Client:
    def __init__(self, settings: PromptSettings, context: Context) -> None:
        if not (settings.endpoint and settings.model):
            raise BenchError(
                "llm-prompt has no default endpoint. Name yours, as in "
                "--set endpoint=http://localhost:8000/v1 --set model=NAME"
            )
        self.stopped = False
        self.settings, self.context = settings, context
        # Given a key, the library doesn't send OPENAI_API_KEY to an endpoint that it isn't for.
        self.key = os.environ.get(settings.key_variable, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise BenchError(
                f"{settings.key_variable} holds characters that no key has. Set it again."
            )
        self.api = openai.OpenAI(
            base_url=settings.endpoint,
            api_key=self.key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
        )
        if settings.key_variable != "OPENAI_API_KEY":
            self.api.organization = self.api.project = None

    def ask(self, messages: list[Message], vote: int) -> Reply:
        settings = self.settings
        is_single = settings.temperature is None and settings.votes == 1
        request = {
            "model": settings.model,
            "messages": messages,
            "seed": settings.seed * 100 + vote,
            "temperature": 0 if is_single else settings.temperature,
            "max_tokens": settings.max_tokens,
        }
        request = {name: value for name, value in request.items() if value is not None}
        key = settings.endpoint.rstrip("/"), request
        reply: Reply = self.context.remember(key, lambda: self._send(request))
        return reply

    def _send(self, request: dict[str, Any]) -> Reply:
        try:
            response = self.api.chat.completions.create(**request)
            choice, usage = response.choices[0], response.usage
            return {
                "text": self._redact(choice.message.content or ""),
                "whole": choice.finish_reason != "length",
                "prompt_tokens": (usage and usage.prompt_tokens) or 0,
                "completion_tokens": (usage and usage.completion_tokens) or 0,
            }
        except openai.OpenAIError as error:
            said = str(error)
            if isinstance(error, openai.APIStatusError):
                said = f"status {error.status_code}, {error.body}"
            cause = (said.replace(self.key, "[key]") if self.key else said)[:300].rstrip(".")
        except (AttributeError, LookupError, TypeError, ValueError):
            cause = "its response is no chat completion"
        # Raised out here, so that no traceback can show the server's echo of the key.
        raise BenchError(
            f"A request to {self.settings.endpoint} failed: {cause}. Check the endpoint, the model "
            f"and {self.settings.key_variable}, then repeat the command. Finished requests stay."
        )

    def _redact(self, text: str) -> str:
        """A key as short as a word would garble the reply, and is no secret anyway."""
        return text.replace(self.key, "[key]") if len(self.key) > 7 else text
