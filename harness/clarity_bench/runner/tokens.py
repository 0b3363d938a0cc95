"""Text as token ids."""

from dataclasses import dataclass

import numpy as np
from transformers import AutoTokenizer

from clarity_bench.errors import BenchError
from clarity_bench.model import Array
from clarity_bench.runner.loading import load


@dataclass(frozen=True, slots=True)
class Tokens:
    """A sequence for the encoder. Slice it to get a window."""

    ids: Array
    segments: Array

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, span: slice) -> "Tokens":
        return Tokens(self.ids[span], self.segments[span])


class Tokenizer:
    def __init__(self, reference: str) -> None:
        # A "</s>" in an answer is text like any other, not the end of the sequence.
        self.backend = load(AutoTokenizer, reference, split_special_tokens=True)
        if len(self.backend) <= len(self.backend.all_special_ids):
            raise BenchError(f"{reference} has no tokenizer. Save the model's own beside it.")

    def __call__(self, text: str, pair: str | None = None, limit: int | None = None) -> Tokens:
        """A text or a pair, with its special tokens. A `limit` truncates the longest first."""
        encoded = self.backend(
            [text],
            None if pair is None else [pair],
            truncation=limit is not None,
            max_length=limit,
            return_token_type_ids=True,
            return_attention_mask=False,
            verbose=False,
        )
        ids, segments = encoded["input_ids"][0], encoded["token_type_ids"][0]
        return Tokens(np.array(ids, dtype=np.int32), np.array(segments, dtype=np.int8))
