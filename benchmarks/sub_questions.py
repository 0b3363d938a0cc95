"""How well `predict` splits a turn, against the sub-questions in QEvasion's train.

    python benchmarks/sub_questions.py [development|held-out]

The rules were written on the development half. A checksum of each turn decides its half.
A found sub-question matches one of QEvasion's, one to one, if their words overlap with an F1 of
0.5 or more. QEvasion's are often reworded, so no splitter that keeps the words can match all.
"""

import hashlib
import re
import sys
from collections import Counter, defaultdict

import numpy as np
from scipy.optimize import linear_sum_assignment
from tabulate import tabulate

import clarity_bench as cb
from clarity_bench.formats.questions import sub_questions

HALVES = ("development", "held-out")
SPLITTERS = {
    "the whole turn": lambda turn: [turn],
    "cut at each question mark": lambda turn: re.findall(r"[^?]+\?", turn) or [turn],
    "clarity-bench": sub_questions,
}


def overlap(first: str, second: str) -> float:
    a, b = (Counter(re.findall(r"\w+", text.lower())) for text in (first, second))
    return 2 * (a & b).total() / max(1, a.total() + b.total())


def matches(found: list[str], gold: list[str]) -> int:
    is_match = np.array([[overlap(each, other) >= 0.5 for other in gold] for each in found])
    return int(is_match[linear_sum_assignment(is_match, maximize=True)].sum())


def main(half: str = "held-out") -> None:
    turns: dict[str, dict[str, None]] = defaultdict(dict)
    for question, _, turn in cb.Workspace().split("train").examples:
        if HALVES[hashlib.sha256(turn.encode()).digest()[0] % 2] == half:
            turns[turn.removeprefix("Q.").strip()][question.strip()] = None
    gold = [list(questions) for questions in turns.values()]
    rows = []
    for name, split in SPLITTERS.items():
        found = list(map(split, turns))
        hits = sum(map(matches, found, gold))
        made, wanted = (np.array(list(map(len, each))) for each in (found, gold))
        scores = hits / made.sum(), hits / wanted.sum(), 2 * hits / (made + wanted).sum()
        rows.append([name, *scores, np.mean(made == wanted)])
    print(f"{half}: {len(gold)} turns with {sum(map(len, gold))} sub-questions")
    print(tabulate(rows, ["splitter", "precision", "recall", "F1", "same count"], floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
