"""Ask for the finest label, vote over the replies, and derive the coarser label from it."""

import json
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clarity_bench import (
    BenchError,
    Example,
    Model,
    Outputs,
    Prediction,
    Split,
    Task,
    say,
    track,
    warn,
)
from clarity_llm import PromptSettings, prompt, stages
from clarity_llm.client import TYPICAL_CHARACTERS, Client, Refused
from clarity_llm.prompt import Message

TRIAL_VOTES, LEAST_VOTES, LEAST_READABLE = 20, 4, 0.1
"""A run stops if under a tenth of its first 20 votes, or of all if it has 4 to 20, have a label."""
MOST_REFUSALS = 20
"""So many items refused in a row mean a fault of the account or the endpoint, not of the items."""
TYPICAL_REPLY = 200
"""For an estimate: the tokens of a reply."""


class Vote(NamedTuple):
    label: str | None
    usage: Counter[str]
    trouble: str
    """Why there is no label, if there is none."""
    is_refused: bool = False


class Prompted(Model[PromptSettings]):
    @cached_property
    def asked(self) -> list[Task]:
        """The tasks that don't follow from another of the tasks."""
        return [task for task in self.tasks.values() if task.derived_from not in self.tasks]

    def fit(self, train: Split, validation: Split) -> None:
        """Choose the examples for each task's prompts."""
        self.shots: dict[str, Any] = {}
        rng = np.random.default_rng(self.settings.seed)
        shuffled = rng.permutation(len(train))
        is_long = [len(example.answer.split()) > prompt.SHOT_WORDS for example in train.examples]
        order = sorted(shuffled, key=lambda row: is_long[row])
        for task in self.asked:
            if self.settings.staged:
                stages.check_labels(task)
                self.shots[task.name] = stages.choose_examples(train, task, prompt.SHOT_WORDS)
                continue
            labels = train.labels(task.name)
            each = ([row for row in order if labels[row] == label] for label in np.unique(labels))
            in_turn = [row for row in chain(*zip_longest(*each)) if row is not None]
            self.shots[task.name] = [
                message
                for row in rng.permutation(in_turn[: self.settings.shots])
                for message in prompt.shot(
                    train.examples[row], f"Label: {task.labels[labels[row]]}"
                )
            ]

    def predict(self, examples: Sequence[Example]) -> Outputs:
        """The votes for each label. Equal prompts are sent once."""
        settings, client = self.settings, Client(self.settings, self.context)
        texts = [prompt.question(each, settings.max_words)["content"] for each in examples]
        questions = {text: each.question for text, each in zip(texts, examples, strict=True)}
        votes = {(t.name, text): np.zeros(len(t.labels)) for t in self.asked for text in texts}
        troubles: list[str] = []
        refused_in_a_row: set[str] = set()
        pool = ThreadPoolExecutor(settings.concurrency)
        try:
            asking = {
                pool.submit(self.vote, client, self.tasks[task], text, number): (task, text)
                for task, text in votes
                for number in range(settings.votes)
            }
            with track("Asking", len(asking)) as advance:
                for count, done in enumerate(as_completed(asking), 1):
                    (task, text), (label, usage, trouble, is_refused) = asking[done], done.result()
                    self.usage.update(usage)
                    refused_in_a_row = refused_in_a_row | {text} if is_refused else set()
                    if len(refused_in_a_row) == MOST_REFUSALS:
                        raise BenchError(
                            f"The run stops after {MOST_REFUSALS} items in a row without a reply: "
                            f"{trouble}. Mend that and repeat the command. Finished requests stay."
                        )
                    if label is None:
                        troubles.append(trouble)
                        warn(f"No label for the question {questions[text][:80]!r}: {trouble}.")
                    else:
                        votes[task, text][self.tasks[task].labels.index(label)] += 1
                    if count == min(TRIAL_VOTES, len(asking)) >= LEAST_VOTES:
                        _stop_if_unreadable(troubles, count)
                    advance(1)
        except KeyboardInterrupt:
            say("Waiting for the requests under way, which are paid for. Ctrl-C again drops them.")
            raise
        finally:
            client.stopped.set()
            pool.shutdown(cancel_futures=True)
        outputs = {t.name: np.array([votes[t.name, text] for text in texts]) for t in self.asked}
        misses = sum(int((each.sum(axis=1) == 0).sum()) for each in outputs.values())
        self.usage["items without a readable reply"] += misses
        return outputs

    def share_read(self, examples: Sequence[Example]) -> list[float]:
        most = self.settings.max_words
        return [most / max(most, len(example.answer.split())) for example in examples]

    def vote(self, client: Client, task: Task, text: str, number: int) -> Vote:
        usage: Counter[str] = Counter()
        trouble = ""

        def ask(messages: list[Message], choices: Task) -> tuple[str | None, str]:
            nonlocal trouble
            for _ in range(1 + self.settings.reasks):
                reply = client.ask(messages, number)
                usage["requests"] += 1
                usage["prompt tokens"] += reply["prompt_tokens"]
                usage["completion tokens"] += reply["completion_tokens"]
                if sent := reply.get("sent"):
                    usage[f"requests with {sent}"] += 1
                said = reply["text"]
                if reply["whole"] and (label := prompt.read_label(said, choices)) is not None:
                    return choices.labels[label], said
                trouble = f"the reply {said[-60:]!r} " + (
                    "names no label" if reply["whole"] else "is cut off at max_tokens"
                )
                if client.stopped.is_set():
                    break
                messages = [*messages, prompt.reply(said or "..."), prompt.reask(choices.labels)]
            return None, ""

        item = {"role": "user", "content": text}
        try:
            if self.settings.staged:
                return Vote(stages.judge(item, self.examples(task), task, ask), usage, trouble)
            return Vote(ask([*self.openings(task)[0], item], task)[0], usage, trouble)
        except Refused as refusal:
            return Vote(None, usage, f"the endpoint refused it ({refusal})", is_refused=True)

    def examples(self, task: Task) -> stages.Examples:
        return {
            label: [Example(*row) for row in rows] for label, rows in self.shots[task.name].items()
        }

    def openings(self, task: Task) -> list[list[Message]]:
        """What comes before the item in each request of a typical vote."""
        if self.settings.staged:
            examples = self.examples(task)
            return [stages.gate_prompt(examples, task), stages.judge_prompt(examples, task)]
        coarse = next((t for t in self.tasks.values() if t.derived_from == task.name), None)
        return [[prompt.instructions(task, coarse), *self.shots[task.name]]]

    def estimate_usage(self, train: Split, examples: Sequence[Example]) -> Counter[str]:
        self.fit(train, train.take([]))
        texts = {prompt.question(each, self.settings.max_words)["content"] for each in examples}
        openings = [opening for task in self.asked for opening in self.openings(task)]
        characters = len(texts) * sum(len(m["content"]) for each in openings for m in each)
        characters += len(openings) * sum(map(len, texts))
        once = {
            "requests": len(texts) * len(openings),
            "prompt tokens": round(characters / TYPICAL_CHARACTERS),
            "completion tokens": len(texts) * len(openings) * TYPICAL_REPLY,
        }
        return Counter({what: count * self.settings.votes for what, count in once.items()})

    def decode(self, outputs: Outputs) -> dict[str, Prediction]:
        """An item without votes has no label. A single vote makes no probabilities."""
        found = {}
        for name, votes in outputs.items():
            voted = votes.sum(axis=1) > 0
            weights = np.where(voted[:, None], votes, 1)
            labels = np.where(voted, votes.argmax(axis=1), -1)
            found[name] = labels, weights / weights.sum(axis=1, keepdims=True)
        for name, task in self.tasks.items():
            if task.derived_from in outputs:
                labels, shares = found[task.derived_from]
                parents = task.parents(self.tasks[task.derived_from])
                found[name] = (
                    np.array([*parents, -1])[labels],
                    shares @ np.eye(len(task.labels))[parents],
                )
        is_sampled = self.settings.votes > 1
        return {
            t: Prediction(labels, p if is_sampled else None) for t, (labels, p) in found.items()
        }

    def save(self, folder: Path) -> None:
        (folder / "shots.json").write_text(json.dumps(self.shots))

    def load(self, folder: Path) -> None:
        self.shots = json.loads((folder / "shots.json").read_text())


def _stop_if_unreadable(troubles: Sequence[str], votes: int) -> None:
    if votes - len(troubles) < LEAST_READABLE * votes:
        raise BenchError(
            f"{len(troubles)} of the first {votes} votes gave no label, so the run stops. In the "
            f"last, {troubles[-1]}. Check the model and the settings."
        )
