"""Features from frozen models: pooled states, and a classifier's probabilities. Both are cached."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
)

from clarity_bench.base.arrays import Array
from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import digest
from clarity_bench.base.hardware import Device
from clarity_bench.base.pretrained import identify, pin
from clarity_bench.plugin.model import Context
from clarity_bench.runner import MATHEMATICS
from clarity_bench.runner.backbones import Backbone, wrap
from clarity_bench.runner.backbones.linear import accelerate
from clarity_bench.runner.batching import pass_tokens, spans_within
from clarity_bench.runner.cache import TensorCache, content_key
from clarity_bench.runner.device import DTYPES, attention_kernels, autocast
from clarity_bench.runner.loading import load, load_encoder, load_model
from clarity_bench.runner.pooling import ReadTokens, pooler
from clarity_bench.runner.tokens import Tokens, shared_tokenizer

FINAL_NORMS = "final_norm", "norm", "ln_f", "final_layer_norm"
Pair = tuple[str, str]


def pooled_states(
    context: Context,
    model: str,
    inputs: Sequence[str | Pair],
    *,
    layers: Sequence[int | float],
    limit: int,
    pooling: Sequence[str] = ("first", "mean"),
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "fp32",
) -> Array:
    """The states of a frozen encoder as a float32 array of [inputs, layers, poolings, width].

    Args:
        context: The calling model's `self.context`.
        model: A Hugging Face name, `name@revision` or folder.
        inputs: Texts, or pairs of texts.
        layers: The layers to read, counted from 1. A float is a share of the model's depth. None
            above the highest is loaded or computed, unless `span` needs them.
        limit: The most tokens of an input. The longer text of a pair is truncated first.
        pooling: The state of the `first` or `last` token; the `mean` or `max` of all tokens; the
            mean of the first `text` or of its `pair`, which is 0 without any tokens, or of a
            slice such as `pair[:20]`; or `span`, the pair weighted by where a question-answering
            model thinks that the answer starts. For any other model, `span` equals `pair`.
        precision: That of the arithmetic. `auto` is the quickest that the device has, so
            its states differ a little from one device to the next.
    """
    if not layers or min(layers) <= 0 or not pooling:
        raise BenchError("Name at least one pooling and one layer. Layers count from 1.")
    poolers = list(map(pooler, pooling))
    model, device = pin(model), context.device
    chosen = device.precision if precision == "auto" else precision
    config = load(AutoConfig, model)
    depth = config.num_hidden_layers
    numbers = [max(1, round(n * depth)) if isinstance(n, float) else n for n in layers]
    answers_questions = "QuestionAnswering" in str(config.architectures)
    needed = [*numbers, depth] if "span" in pooling and answers_questions else numbers

    @cache
    def reader() -> _Reader:
        return _load_reader(model, identify(model), max(needed), needed != numbers, device, chosen)

    def compute(windows: Sequence[Tokens]) -> Iterator[Tensor]:
        backbone, start_direction = reader()
        backbone.check_length(max(map(len, windows)))
        with autocast(device, chosen):
            states = backbone.layer_states(windows, needed).float()
        for window, own in zip(windows, states.split(list(map(len, windows))), strict=True):
            text, pair = (backbone.send(window.positions(n)) for n in (0, 1))
            starts = own.new_zeros(len(pair))
            if start_direction is not None:
                starts = own[pair, -1] @ start_direction
            read = ReadTokens(own[:, : len(numbers)], text, pair, starts)
            yield torch.stack([pool(read) for pool in poolers], dim=1)

    what = "states", numbers, list(pooling), chosen
    shape = len(layers), len(pooling), config.hidden_size
    return _cached(context, model, what, inputs, limit, compute).reshape(-1, *shape)


class _Reader(NamedTuple):
    backbone: Backbone
    start_direction: Tensor | None
    """What turns a state of the last layer into the logit that an answer starts there."""


@lru_cache(2)  # a long file is labelled in many calls
def _load_reader(
    model: str, contents: str, layers: int, finds_starts: bool, device: Device, precision: str
) -> _Reader:
    backbone = wrap(_lowest_layers(model, layers)).to(device.id).eval()
    accelerate(backbone, device, DTYPES[precision])
    if not finds_starts:
        return _Reader(backbone, None)
    head = load_model(AutoModelForQuestionAnswering, model).qa_outputs
    return _Reader(backbone, head.weight[0].to(device.id))


def _lowest_layers(model: str, count: int) -> Any:
    """Without the normalisation that belongs after the model's real last layer."""
    loaded = load_encoder(model, layers=count)
    if count < load(AutoConfig, model).num_hidden_layers:
        stacks = [loaded, getattr(loaded, "encoder", None), getattr(loaded, "decoder", None)]
        for stack, name in product(stacks, FINAL_NORMS):
            if hasattr(stack, name):
                setattr(stack, name, torch.nn.Identity())
    return loaded


def classify_pairs(
    context: Context, model: str, pairs: Sequence[Pair], limit: int
) -> dict[str, Array]:
    """Each pair's probability for each label, under the names in the model's own configuration.

    It is always computed in fp32, so that all fits and devices can share it.

    Args:
        context: The calling model's `self.context`.
        model: A Hugging Face name, `name@revision` or folder.
        pairs: Such as a premise and a hypothesis.
        limit: The most tokens of a pair. The longer text is truncated first.
    """
    model = pin(model)

    @cache
    def classifier() -> Backbone:
        loaded = Backbone(load_model(AutoModelForSequenceClassification, model))
        accelerate(loaded.to(context.device.id), context.device, torch.float32)
        return loaded

    def compute(windows: Sequence[Tokens]) -> Iterator[Tensor]:
        classifier().check_length(max(map(len, windows)))
        found: dict[int, Tensor] = {}
        for rows, output in classifier().run_padded(windows):
            found |= zip(rows, output.logits.softmax(-1), strict=True)
        return (found[row] for row in range(len(windows)))

    labels = load(AutoConfig, model).id2label
    chances = _cached(context, model, "labels", pairs, limit, compute).reshape(-1, len(labels))
    return {name.lower(): chances[:, index] for index, name in labels.items()}


def _cached(
    context: Context,
    model: str,
    what: object,
    inputs: Sequence[str | Pair],
    limit: int,
    compute: Callable[[Sequence[Tokens]], Iterator[Tensor]],
) -> Array:
    """A row for each input. `what` tells this model's kinds of features apart."""

    def in_passes(windows: Sequence[Tokens]) -> list[Tensor]:
        spans = spans_within(windows, pass_tokens(context.device))
        return [tensor for span in spans for tensor in compute(windows[span])]

    with context.untimed(), attention_kernels():
        tokenize = shared_tokenizer(model)
        pairs = [(each, None) if isinstance(each, str) else each for each in inputs]
        windows = [tokenize(text, pair, limit) for text, pair in pairs]
        keys = list(map(content_key, windows))
        kept = TensorCache(context.cache / "features" / digest(identify(model), what, MATHEMATICS))
        kept.fill("Computing features", dict(zip(keys, windows, strict=True)), in_passes)
        return np.array([kept[key].numpy() for key in keys], dtype=np.float32)
