"""Ask for the finest label, vote over the replies, and derive the coarser label from it."""

import json
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from clarity_bench import Example, Model, Outputs, Prediction, Split, Task, say, track
from clarity_llm import PromptSettings, prompt
from clarity_llm.client import Client

SHOT_WORDS = 150
"""Examples are drawn from answers this short, where a label has any."""


class Prompted(Model[PromptSettings]):
    @cached_property
    def asked(self) -> list[Task]:
        """The tasks that don't follow from another of the tasks."""
        return [task for task in self.tasks.values() if task.derived_from not in self.tasks]

    def fit(self, train: Split, validation: Split) -> None:
        """Choose the examples: a label at a time, in turn."""
        rng = np.random.default_rng(self.settings.seed)
        shuffled = rng.permutation(len(train))
        order = sorted(
            shuffled, key=lambda row: len(train.examples[row].answer.split()) > SHOT_WORDS
        )
        self.shots: dict[str, list[prompt.Message]] = {}
        for task in self.asked:
            labels = train.labels(task.name)
            each = ([row for row in order if labels[row] == label] for label in np.unique(labels))
            rows = [row for row in chain(*zip_longest(*each)) if row is not None]
            self.shots[task.name] = [
                message
                for row in rng.permutation(rows[: self.settings.shots])
                for message in (
                    prompt.question(train.examples[row], 2 * SHOT_WORDS),
                    prompt.reply(f"Label: {task.labels[labels[row]]}"),
                )
            ]

    def predict(self, examples: Sequence[Example]) -> Outputs:
        """The votes for each label. Equal prompts are sent once."""
        settings, client = self.settings, Client(self.settings, self.context)
        texts = [prompt.question(each, settings.max_words)["content"] for each in examples]
        votes = {(t.name, text): np.zeros(len(t.labels)) for t in self.asked for text in texts}
        pool = ThreadPoolExecutor(settings.concurrency)
        try:
            asking = {
                pool.submit(self.vote, client, self.tasks[task], text, number): (task, text)
                for task, text in votes
                for number in range(settings.votes)
            }
            with track("Asking", len(asking)) as advance:
                for done in as_completed(asking):
                    label, usage = done.result()
                    self.usage.update(usage)
                    if label is not None:
                        votes[asking[done]][label] += 1
                    advance(1)
        except KeyboardInterrupt:
            say("Waiting for the requests under way, which are paid for. Ctrl-C again drops them.")
            raise
        finally:
            client.stopped = True
            pool.shutdown(cancel_futures=True)
        outputs = {t.name: np.array([votes[t.name, text] for text in texts]) for t in self.asked}
        misses = sum(int((each.sum(axis=1) == 0).sum()) for each in outputs.values())
        self.usage["items without a readable reply"] += misses
        return outputs

    def vote(
        self, client: Client, task: Task, text: str, number: int
    ) -> tuple[int | None, Counter[str]]:
        coarse = next((t for t in self.tasks.values() if t.derived_from == task.name), None)
        messages = [prompt.instructions(task, coarse), *self.shots[task.name]]
        messages.append({"role": "user", "content": text})
        usage: Counter[str] = Counter()
        for _ in range(1 + self.settings.reasks):
            reply = client.ask(messages, number)
            usage["requests"] += 1
            usage["prompt tokens"] += reply["prompt_tokens"]
            usage["completion tokens"] += reply["completion_tokens"]
            if reply["whole"] and (label := prompt.read_label(reply["text"], task)) is not None:
                return label, usage
            if client.stopped:
                break
            messages = [*messages, prompt.reply(reply["text"] or "..."), prompt.reask(task.labels)]
        return None, usage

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
