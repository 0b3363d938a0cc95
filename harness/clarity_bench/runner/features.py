"""The probabilities that a frozen classifier gives to pairs of texts, each computed once."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from clarity_bench.files import digest, locked, replacing
from clarity_bench.model import Array, Context
from clarity_bench.pretrained import identify
from clarity_bench.progress import track
from clarity_bench.runner.encoders import Encoder
from clarity_bench.runner.loading import load
from clarity_bench.runner.tokens import Tokenizer

SHARD = 32
"""Pairs in one file of the cache, which is the most that an interruption loses."""

Pair = tuple[str, str]


def classify_pairs(
    context: Context, model: str, pairs: Sequence[Pair], limit: int
) -> dict[str, Array]:
    """Each pair's probability for each label, under the names in the model's own configuration.

    A pair is truncated to `limit` tokens, longest text first. The result is always computed in
    fp32 and cached by content, model and limit, so that all fits and devices can share it.
    """
    folder = context.cache / "pairs" / digest(identify(model), limit)
    keys = list(map(digest, pairs))
    with context.untimed(), locked(folder / "lock"):
        known = _read(folder)
        missing = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in known}
        if missing:
            known |= _compute(context, model, missing, limit, folder)
    probabilities = np.array([known[key] for key in keys], dtype=np.float32)
    labels = load(AutoConfig, model).id2label
    return {name.lower(): probabilities[:, index] for index, name in labels.items()}


def _read(folder: Path) -> dict[str, list[float]]:
    known: dict[str, list[float]] = {}
    for path in sorted(folder.glob("*.json")):
        try:
            shard = json.loads(path.read_bytes())
        except ValueError:
            shard = None
        if digest(shard) == path.stem:
            known |= shard
        else:
            path.unlink()  # damaged, so its pairs are computed again
    return known


@torch.no_grad()
def _compute(
    context: Context, model: str, pairs: dict[str, Pair], limit: int, folder: Path
) -> dict[str, list[float]]:
    tokenize = Tokenizer(model)
    classifier = load(AutoModelForSequenceClassification, model, dtype=torch.float32)
    encoder = Encoder(classifier).to(context.device.id)
    tokens = {key: tokenize(*pair, limit) for key, pair in pairs.items()}
    keys = sorted(tokens, key=lambda key: -len(tokens[key]))
    encoder.check_length(len(tokens[keys[0]]))
    computed: dict[str, list[float]] = {}
    with track("Computing features", sum(map(len, tokens.values()))) as advance:
        for start in range(0, len(keys), SHARD):
            batch = keys[start : start + SHARD]
            windows = [tokens[key] for key in batch]
            shard = {
                batch[row]: values
                for rows, output in encoder.run_padded(windows)
                for row, values in zip(rows, output.logits.softmax(-1).tolist(), strict=True)
            }
            with replacing(folder / f"{digest(shard)}.json") as draft:
                draft.write_text(json.dumps(shard))
            computed |= shard
            advance(sum(map(len, windows)))
    return computed
