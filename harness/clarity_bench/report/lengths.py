"""The lengths of inputs, in a model's tokens where one is at hand."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clarity_bench.base.arrays import Array
from clarity_bench.base.pretrained import locate, unavailable
from clarity_bench.data.split import Example

LONG = 512
"""The most tokens that a BERT-like encoder reads at once."""


class Lengths(NamedTuple):
    values: Array
    unit: str


def measure(examples: Sequence[Example], tokenizer: str | None) -> Lengths:
    texts = [f"{example.question}\n{example.answer}" for example in examples]
    if tokenizer is None:
        return Lengths(np.array([len(text.split()) for text in texts]), "words")
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    name, revision = locate(tokenizer)
    try:
        file = Path(name, "tokenizer.json")
        path = file if file.is_file() else hf_hub_download(name, file.name, revision=revision)
        loaded = Tokenizer.from_file(str(path))
    except Exception as error:
        raise unavailable(tokenizer, error) from error
    loaded.no_truncation()
    loaded.no_padding()
    step = 1000  # an encoding is far larger than its text
    batches = (loaded.encode_batch_fast(texts[n : n + step]) for n in range(0, len(texts), step))
    values = np.array([len(each) for batch in batches for each in batch])
    return Lengths(values, f"tokens of {Path(name).name}")
