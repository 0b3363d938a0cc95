"""The rows and the encoder to time: real ones, or made-up ones of the same size."""

import numpy as np
import tokenizers
import torch
import transformers

import clarity_bench as cb
from clarity_chunked.model import windows
from clarity_chunked.settings import PAPER

SIZES = {  # layers, width
    "large": (24, 1024),
    "base": (12, 768),
    "distilled": (6, 768),
    "tiny": (2, 64),
}
# The tokens of a question with its answer in QEvasion's train, at these percentiles.
PERCENTILES = [0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99, 100]
TOKENS = [11, 34, 64, 126, 198, 284, 379, 491, 642, 868, 1108, 1712, 2501]
WORDS = 50_000


def save_encoder(size, folder, made_up):
    """A RoBERTa with random weights, which take as long as trained ones."""
    layers, width = SIZES[size]
    config = transformers.RobertaConfig(
        vocab_size=50_265,
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=4 * width,
        num_attention_heads=width // 64,
        max_position_embeddings=514,
        type_vocab_size=1,
    )
    transformers.AutoModel.from_config(config, dtype=torch.float32).save_pretrained(folder)
    if made_up:
        words = ["<s>", "<pad>", "</s>", "<unk>", *map(str, range(WORDS))]
        vocabulary = {word: index for index, word in enumerate(words)}
        backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
        backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        backend.post_processor = tokenizers.processors.BertProcessing(("</s>", 2), ("<s>", 0))
        tokenizer = transformers.TokenizersBackend(tokenizer_object=backend, pad_token="<pad>")
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(PAPER.encoder)
    tokenizer.save_pretrained(folder)
    return config, tokenizer


def made_up_train(tasks, rng, rows=3448):
    """Random words, in answers that are as long as the real ones."""
    lengths = np.interp(np.linspace(0, 100, rows), PERCENTILES, TOKENS).astype(int)
    answers = [" ".join(map(str, rng.integers(WORDS, size=n - 7))) for n in lengths]
    gold = {task.name: rng.integers(len(task.labels), size=(rows, 1)) for task in tasks}
    return cb.Split(list(map(str, range(rows))), [cb.Example("1", a, "1") for a in answers], gold)


def draw(train, count, rng):
    """A row from each of `count` bands of answer length, shuffled: padding decides the ratios."""
    by_length = np.argsort([len(each.answer) for each in train.examples], kind="stable")
    bands = np.array_split(by_length, min(count, len(train)))
    return train.take(rng.permutation([rng.choice(band) for band in bands]))


def needed_operations(config, tokenizer, examples):
    """For training one example: no padding, and next to nothing in the last layer."""
    texts = [f"Question: {each.question}\nAnswer: {each.answer}" for each in examples]
    counts = map(len, tokenizer(texts, verbose=False).input_ids)
    spans = [span for count in counts for span in windows(count, PAPER.window, PAPER.stride)]
    tokens, width = np.array([span.stop - span.start for span in spans]), config.hidden_size
    layer = 8 * width**2 + 4 * width * config.intermediate_size + 4 * width * tokens
    forward = tokens * layer * (config.num_hidden_layers - 1)
    return 3 * forward.sum() / len(examples)
