"""Text as token ids."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from transformers import AutoTokenizer

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.pretrained import identify
from clarity_bench.runner.loading import load

REMEMBERED = 2**14
"""The most encodings that a tokenizer keeps, so that folds and seeds share them."""


@dataclass(frozen=True, slots=True)
class Tokens:
    """A sequence for the encoder. Slice or index it to get a window."""

    ids: Array
    segments: Array
    texts: Array | None = None
    """For each token, 0 for the first text, 1 for its pair, and -1 for a special token."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, span: slice | Array) -> "Tokens":
        texts = None if self.texts is None else self.texts[span]
        return Tokens(self.ids[span], self.segments[span], texts)

    def positions(self, text: int) -> Array:
        """Where the tokens of the first text (0) or of its pair (1) are."""
        if self.texts is None:
            raise BenchError("This needs a fast tokenizer, which tells where each token is from.")
        return np.flatnonzero(self.texts == text)


class Tokenizer:
    def __init__(self, reference: str, remembered: int = 0) -> None:
        self._encode = lru_cache(remembered)(self._encode_afresh)
        # A "</s>" in an answer is text like any other, not the end of the sequence.
        self.backend = load(AutoTokenizer, reference, split_special_tokens=True)
        if len(self.backend) <= len(self.backend.all_special_ids):
            raise BenchError(f"{reference} has no tokenizer. Save the model's own beside it.")

    def __call__(self, text: str, pair: str | None = None, limit: int | None = None) -> Tokens:
        """A text or a pair, with its special tokens. A `limit` truncates the longest first."""
        tokens = self._encode(text, pair, limit)
        return tokens[np.arange(len(tokens))]  # a copy, which the caller may change

    def _encode_afresh(self, text: str, pair: str | None, limit: int | None) -> Tokens:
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
        if not ids:  # an empty text, for a tokenizer that adds no special token
            blank = np.array([self.backend.eos_token_id or 0], np.int32)
            return Tokens(blank, np.zeros(1, np.int8), np.full(1, -1, np.int8))
        texts = None
        if encoded.is_fast:
            texts = np.array([-1 if n is None else n for n in encoded.sequence_ids()], np.int8)
        return Tokens(np.array(ids, np.int32), np.array(segments, np.int8), texts)


def shared_tokenizer(reference: str) -> Tokenizer:
    """One for all the fits that this process makes with an encoder."""
    return _shared(reference, identify(reference))


@lru_cache(2)
def _shared(reference: str, contents: str) -> Tokenizer:
    return Tokenizer(reference, REMEMBERED)
