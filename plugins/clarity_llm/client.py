"""Requests to the endpoint: adapted to what it accepts, retried, and cached once paid for."""

import os
import re
from threading import Event, Lock
from typing import Any, NotRequired, TypedDict

from clarity_bench import BenchError, Context, needs_extra, say
from clarity_llm import PromptSettings
from clarity_llm.budget import shared_budget
from clarity_llm.prompt import Message

with needs_extra("llm"):
    import openai

LONGEST_REPLY = 32_000
"""The most tokens that a model gets when its reasoning has used up fewer."""
PAUSE_SECONDS, QUOTA_SECONDS, LONGEST_PAUSE = 0.5, 5.0, 120.0
"""The first pause after a passing fault and after a rate limit. Each further one doubles."""
TYPICAL_CHARACTERS = 4.3
"""In a token. It serves for a dry run, and where an endpoint counts no tokens."""
CHARACTERS_PER_TOKEN = 5
"""More than any tokenizer reaches on English, so fewer tokens mean that text was dropped."""
UNFINISHED = ("insufficient_system_resource", "error")


class Reply(TypedDict):
    text: str
    whole: bool
    prompt_tokens: int
    completion_tokens: int
    sent: NotRequired[str]
    """The parameters that the endpoint got, which may be fewer than were meant."""


class Refused(Exception):
    """The endpoint won't take this prompt, such as for its content or its length."""


class _Failed(Exception):
    def __init__(self, cause: str, pause: float | None = None, doubles: bool = True) -> None:
        """Without a `pause`, another try is of no use."""
        self.cause, self.pause, self.doubles = cause, pause, doubles


class Client:
    def __init__(self, settings: PromptSettings, context: Context) -> None:
        if not (settings.endpoint and settings.model):
            raise BenchError(
                "llm-prompt has no default endpoint. Name yours, as in "
                "--set endpoint=http://localhost:8000/v1 --set model=NAME"
            )
        self.settings, self.context = settings, context
        self.stopped, self._lock = Event(), Lock()
        self.budget = shared_budget(settings.endpoint, settings.model, settings.budget)
        self._rejected: set[str] = set()
        self._reply_tokens = settings.max_tokens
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
            max_retries=0,
        )
        if settings.key_variable != "OPENAI_API_KEY":
            self.api.organization = self.api.project = None

    def ask(self, messages: list[Message], vote: int) -> Reply:
        """The reply is cached under the request as it was meant, however it had to be sent."""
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
        reply: Reply = self.context.remember(key, lambda: self._answer(request))
        return reply

    def _answer(self, request: dict[str, Any]) -> Reply:
        """A model whose reasoning leaves no room for its answer gets more, now and from now on."""
        prompt_tokens = completion_tokens = 0
        while True:
            room = self._reply_tokens
            reply = self._send_until_done(request, room)
            prompt_tokens += reply["prompt_tokens"]
            completion_tokens += reply["completion_tokens"]
            answer = re.sub(r"(?s)<think>.*?(</think>|$)", "", reply["text"]).strip()
            if reply["whole"] or answer or room is None or room >= LONGEST_REPLY:
                reply["prompt_tokens"], reply["completion_tokens"] = (
                    prompt_tokens,
                    completion_tokens,
                )
                return reply
            with self._lock:
                if self._reply_tokens == room:
                    self._reply_tokens = min(4 * room, LONGEST_REPLY)
                    say(f"Reasoning used up {room} tokens; allowing {self._reply_tokens}.")

    def _send_until_done(self, request: dict[str, Any], room: int | None) -> Reply:
        settings, retries = self.settings, 0
        while True:
            self.budget.check()
            try:
                if reply := self._send(self._accepted(request, room)):
                    return reply
            except _Failed as failure:
                cause, pause = failure.cause, failure.pause
                if pause is not None and retries < settings.retries:
                    pause *= 2**retries if failure.doubles else 1
                    retries += 1
                    if not self.stopped.wait(min(pause, LONGEST_PAUSE)):
                        continue
                break
        # Raised out here, so that no traceback can show the server's echo of the key.
        raise BenchError(
            f"A request to {settings.endpoint} failed: {cause}. Check the endpoint, the model "
            f"and {settings.key_variable}, then repeat the command. Finished requests stay."
        )

    def _accepted(self, request: dict[str, Any], room: int | None) -> dict[str, Any]:
        """The request without the parameters that the endpoint has rejected."""
        limit = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        adapted = request if room is None else request | {limit: room}
        return {name: value for name, value in adapted.items() if name not in self._rejected}

    def _send(self, request: dict[str, Any]) -> Reply | None:
        """None means that the endpoint rejected a parameter, which the next try leaves out."""
        try:
            return self._read(self.api.chat.completions.create(**request), request)
        except openai.APIStatusError as error:
            said = self._redact(str(error.body), every_key=True)
            cause = f"status {error.status_code}, {said[:300].rstrip('.')}"
            if error.status_code not in (400, 413, 422):
                raise _status_failure(error, cause) from None
            if not self._learn_rejection(said, request):
                raise Refused(cause) from None
            return None
        except openai.APIConnectionError as error:
            raise _Failed(str(error).rstrip("."), PAUSE_SECONDS) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            raise _Failed("its response is no chat completion") from None

    def _learn_rejection(self, said: str, request: dict[str, Any]) -> bool:
        """Note the parameters that an error names. A temperature that the user set has to stay."""
        optional = ["seed", "max_tokens", "max_completion_tokens"]
        if self.settings.temperature is None:
            optional.append("temperature")
        if not re.search(r"(?i)support|unknown|unrecogni|extra|not (allowed|permitted)", said):
            return False
        named = {name for name in optional if name in request and re.search(rf"\b{name}\b", said)}
        self._rejected |= named
        return bool(named)

    def _read(self, response: Any, request: dict[str, Any]) -> Reply:
        choice, usage = response.choices[0], response.usage
        tokens = [getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens")]
        characters = len(str(request["messages"])) + len(str(choice.message.content))
        self.budget.spend(sum(tokens) or round(characters / TYPICAL_CHARACTERS))
        if choice.finish_reason in UNFINISHED:
            raise _Failed(f"its reply ended with {choice.finish_reason}", PAUSE_SECONDS)
        if choice.finish_reason == "content_filter":
            raise Refused("its content filter stopped the reply")
        _check_prompt_was_read(tokens[0], request["messages"])
        content = choice.message.content or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        sent = {name: request[name] for name in sorted(request.keys() - {"model", "messages"})}
        return {
            "text": self._redact(content),
            "whole": choice.finish_reason != "length",
            "prompt_tokens": tokens[0],
            "completion_tokens": tokens[1],
            "sent": " and ".join(k if k == "seed" else f"{k}={v}" for k, v in sent.items()),
        }

    def _redact(self, text: str, *, every_key: bool = False) -> str:
        """In a reply, a key as short as a word would garble it, and is no secret anyway."""
        is_secret = len(self.key) > (0 if every_key else 7)
        return text.replace(self.key, "[key]") if is_secret else text


def _status_failure(error: "openai.APIStatusError", cause: str) -> _Failed:
    if error.status_code not in (408, 409, 429) and error.status_code < 500:
        return _Failed(cause)
    for header, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := error.response.headers.get(header, "")):
            return _Failed(cause, float(value) * unit, doubles=False)
    return _Failed(cause, QUOTA_SECONDS if error.status_code == 429 else PAUSE_SECONDS)


def _check_prompt_was_read(tokens: int, messages: list[Message]) -> None:
    """A server that cuts a prompt to its context reports about a multiple of 1024 tokens."""
    characters = sum(len(message["content"]) for message in messages)
    is_round = tokens > 1000 and (tokens + 8) % 1024 <= 16
    if is_round and characters > CHARACTERS_PER_TOKEN * tokens:
        raise BenchError(
            f"The endpoint read only {tokens:,} tokens of a prompt of {characters:,} characters. "
            "Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower max_words or "
            "shots."
        )
