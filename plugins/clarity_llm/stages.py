"""Staged reasoning, after TeleAI's winning system: first a gate for non-replies, then a judge."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from clarity_bench import Array, BenchError, Example, Split, Task
from clarity_llm import prompt
from clarity_llm.prompt import Message

NON_REPLIES = ("Declining to answer", "Claims ignorance", "Clarification")
REPLIES = ("Explicit", "Partial/half-answer", "Implicit", "Dodging", "Deflection", "General")
OTHER = "Other"
GATE = Task(name="gate", labels=(*NON_REPLIES, OTHER))

CUES = {
    "Declining to answer": "won't comment, not getting into it, nothing to announce",
    "Claims ignorance": "don't know, haven't seen it, would have to check",
    "Clarification": "asks for the question again, or what it refers to",
}
CONFUSIONS = {
    "Explicit": "If you have to infer the answer, it is Implicit. If a part is missing, Partial.",
    "Partial/half-answer": "One part must be really answered. Vagueness throughout is General.",
    "Implicit": "A listener must come away knowing the answer. If not, it is General.",
    "Dodging": "It never touches the question's subject. If it does and then leaves, Deflection.",
    "Deflection": "There must be a turn to another point. Without one, it is General.",
    "General": "It stays on the subject. If its vague words still settle the matter, Implicit.",
    "Declining to answer": "The refusal must be said aloud. Silently passing over it is Dodging.",
    "Claims ignorance": "Not knowing must be the response. Before a real answer it is a hedge.",
    "Clarification": "It waits for the journalist. A rhetorical question is Deflection.",
}
RIVALS = {
    "Declining to answer": ("Dodging", "Deflection"),
    "Claims ignorance": ("General", "Implicit"),
    "Clarification": ("Deflection", "Dodging"),
}

Examples = dict[str, list[Example]]
"""For each label, a typical example, a borderline one, and another typical one, as train has."""
Ask = Callable[[list[Message], Task], tuple[str | None, str]]
"""From a conversation and the labels to choose from, the label and the reply's text."""


def check_labels(task: Task) -> None:
    if set(task.labels) != {*NON_REPLIES, *REPLIES}:
        raise BenchError("The staged profile needs CLARITY's evasion labels. Try few-shot.")


def choose_examples(train: Split, task: Task, most_words: int) -> Examples:
    """Typical is nearest to its own label's mean of words, and borderline level with another's."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    labels = train.labels(task.name)
    texts = [example.answer for example in train.examples]
    vectors = TfidfVectorizer(token_pattern=r"\w+|[?]|^\W*$", sublinear_tf=True).fit_transform(
        texts
    )
    own = np.eye(len(task.labels), dtype=bool)[labels]
    likeness: Array = vectors @ normalize(vectors.T @ own.astype(float), axis=0)
    margins = likeness[own] - np.where(own, -1, likeness).max(axis=1)
    is_short = np.array([len(text.split()) <= most_words for text in texts])
    chosen = {}
    for index, label in enumerate(task.labels):
        rows = np.flatnonzero(labels == index)
        rows = rows[is_short[rows]] if is_short[rows].any() else rows
        typical = rows[np.argsort(-margins[rows], kind="stable")].tolist()
        borderline = sorted(typical[1:], key=lambda row: abs(margins[row]))
        picked = dict.fromkeys([*typical[:1], *borderline[:1], *typical[1:3]])
        chosen[label] = [train.examples[row] for row in picked][:3]
    return chosen


def judge(item: Message, examples: Examples, task: Task, ask: Ask) -> str | None:
    """A confident non-reply is final. Anything else is judged again, with its own guide."""
    verdict, text = ask([*gate_prompt(examples, task), item], GATE)
    if verdict is not None and verdict != OTHER:
        stated = re.findall(r"(?i)confidence\W*(high|medium|low)", text)
        confidence = stated[-1].lower() if stated else "low"
        if confidence == "high":
            return verdict
        hint = f"A first reading gave {verdict}, with {confidence} confidence. Check that."
        opening = _judge_prompt(task, task.labels, [verdict, *RIVALS[verdict]], examples, hint)
        return ask([*opening, item], task)[0]
    labels = task.labels if verdict is None else REPLIES
    opening = judge_prompt(examples, task, labels)
    return ask([*opening, item], Task(name="judge", labels=labels))[0]


def gate_prompt(examples: Examples, task: Task) -> list[Message]:
    lines = [f"- {prompt.defined(label, task)}. Cues: {CUES[label]}" for label in NON_REPLIES]
    lines.append(f"- {OTHER}: all else, and any answer with some of the requested information")
    ending = (
        "Say what is asked for and whether the answer holds any of it. End with the two lines "
        "'Confidence: high', 'medium' or 'low', and 'Label: NAME'."
    )
    shown = [(each, label) for label in NON_REPLIES for each in examples[label][::2]]
    shown += [(each, OTHER) for label in ("Explicit", "Dodging") for each in examples[label][:1]]
    reasons = {**task.definitions, OTHER: "the speaker doesn't openly withhold an answer"}
    worked = []
    for example, label in shown:
        why = reasons.get(label, "the speaker openly withholds an answer")
        worked += prompt.shot(example, f"Here {why}.\nConfidence: high\nLabel: {label}")
    return [prompt.system("\n".join(lines), ending), *worked]


def judge_prompt(examples: Examples, task: Task, labels: Sequence[str] = REPLIES) -> list[Message]:
    return _judge_prompt(task, labels, labels, examples, "Consider the labels in the order given.")


def _judge_prompt(
    task: Task, labels: Sequence[str], guided: Sequence[str], examples: Examples, hint: str
) -> list[Message]:
    meanings = "\n".join(f"- {prompt.defined(label, task)}" for label in labels)
    guide = "\n".join(["Telling them apart:", *(f"- {k}: {CONFUSIONS[k]}" for k in guided)])
    ending = (
        f"{hint} Reason briefly: what is asked for, what the answer gives, and which label fits "
        "better than its neighbours. End with a line of the form 'Label: NAME'."
    )
    shots = [
        message
        for label in guided
        for kind, example in zip(("typical", "borderline"), examples[label], strict=False)
        for message in prompt.shot(example, f"A {kind} case.\nLabel: {label}")
    ]
    return [prompt.system(meanings, guide, ending), *shots]
